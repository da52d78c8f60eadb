"""What a user types arrives as they meant it, and what is too large is refused at once."""

import resource
import shlex
import subprocess
import sys

import pytest

import diagram_probe as dp
from diagram_probe.pipeline.launching.sweeps import Sweep
from diagram_probe.pipeline.plan import prepare


def request(*overrides):
    return Sweep(overrides, multirun=False).requests[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(r"Is it \${seed}?", "Is it ${seed}?"), (r"\${ or \\\${x}", r"${ or \${x}"), ("Seed ${seed}, $5", "Seed 0, $5")],
)
def test_an_escaped_interpolation_stays_in_the_question(typed, meant):
    job = prepare(request(f"aspect.question='{typed}'", "stages=[audit]").config).job
    assert job.aspect.question == meant and job.message().startswith(meant)


def test_a_line_break_can_be_typed_into_the_template():
    assert request(r"prompt.template='{question}\n{choices}'").config.prompt.template == "{question}\n{choices}"


def test_a_field_in_the_question_is_refused_unless_its_braces_are_doubled():
    with pytest.raises(dp.UsageError, match=r"\{name\} is not filled in.* type \{\{name\}\}"):
        request("data.manifest=x.csv", "data.question='Is {name} red?'")
    assert (
        request("data.manifest=x.csv", "data.question='Is {{a}} in {a, b}?'").config.aspect.question
        == "Is {a} in {a, b}?"
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [("results_dir", "résultats"), ("model.checkpoint", "ck/step=500"), ("aspect.question", 'What\'s "A"?')],
)
def test_a_value_that_needs_quotes_is_shown_as_it_must_be_typed(key, value):
    with pytest.raises(dp.UsageError, match="If its value is one text, type ") as raised:
        request(f"{key}={value}")
    [quoted] = shlex.split(str(raised.value).rpartition(", type ")[2])
    group, _, name = key.rpartition(".")
    config = request(quoted).config
    assert getattr(getattr(config, group) if group else config, name).endswith(value)


def test_a_list_of_questions_is_refused(tiny):
    model, images = dp.load_model(tiny("smolvlm")), [dp.make_dataset("edge_style", per_class=1)[0].image] * 2
    for ask in (model.answer, model.hidden_states):
        with pytest.raises(dp.UsageError, match="question must be one text"):
            ask(images, ["Which?", "What?"])


@pytest.mark.parametrize(
    ("typed", "dropped", "asks_for_gpu"),
    [
        ("hydra.launcher.gres='gpu:a100:1'", ["gpus_per_node"], True),
        ("hydra.launcher.gres='scratch:10G'", [], True),
        ("hydra.launcher.mem_per_cpu=4G", ["mem_gb"], True),
        ("+hydra.launcher.additional_parameters={mem-per-gpu:4G}", ["mem_gb"], True),
        ("hydra.launcher.cpus_per_gpu=4", ["cpus_per_task"], True),
        ("model.resources.gpus=0", ["gpus_per_node"], False),
    ],
)
def test_a_slurm_request_replaces_the_models_own_that_it_would_conflict_with(typed, dropped, asks_for_gpu):
    found = request("hydra/launcher=slurm", typed)
    assert [key for key in ("gpus_per_node", "mem_gb", "cpus_per_task") if not found.launcher[key]] == dropped
    assert found.asks_for_gpu == asks_for_gpu


def test_two_typed_requests_that_conflict_are_refused():
    with pytest.raises(dp.UsageError, match="mem_gb or mem_per_cpu"):
        request("hydra/launcher=slurm", "hydra.launcher.mem_per_cpu=4G", "hydra.launcher.mem_gb=9")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("stages=[audit] data.per_class=100000 data.layouts=1000", "lower data.per_class"),
        ("stages=[export_data] data.per_class=100000 data.layouts=1000", "lower data.per_class"),
        ("-m seed=range(0,100000000)", "more than 2000 jobs"),
        ("-m seed=range(0,1000) data.per_class=range(2,1000) data.layouts=range(1,1000)", "more than 2000 jobs"),
    ],
)
def test_what_is_too_large_is_refused_under_a_cap_on_memory_and_work(tmp_path, settings, named):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [sys.executable, "-m", "diagram_probe.launch", *settings.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode in (1, 2) and named in done.stderr.splitlines()[-1]
