# Every key is described in docs/config.md. A stage's own settings have their defaults in its file.
defaults:
  - schema
  - _self_
  - model: smolvlm
  - aspect: node_color
  - layout: fixed
  - component: all
  - probe: linear

data:
  per_class: 100 # diagrams per class, for training and in each test layout
  layouts: 5 # test layouts
  manifest: null # a list or a folder of your own images in place of drawn ones, with the question to ask of them
  question: null
  test_share: 0.3 # of your images, if the manifest has no split
seed: 0
stages: [probe, vqa, intervene, report] # also: audit, twins, knockout, dose, export, export_data
baselines: [] # shuffled, pixels, random_weights, no_absent, blank

diagram:
  targets: [A, B]
  nodes: 5
  edges: null # null: the aspect's own number
  independent: false # true: colours, shapes and styles may repeat, as in the paper
render:
  palette: null # null: the paper's eight colours
  line_scale: 1.0
  arrow_scale: 1.0

prompt:
  template: "{question}\nChoose from the choices: {choices}."
  max_new_tokens: 32
  plain_choices: false # true: offer the labels themselves, whatever aspect.choices says
  probe_choices: false # true: probe every token of the message, and not the question's alone

results_dir: results

# null: chosen from the machine
device: null
dtype: null
memory_gb: null
batch_size: null

dry_run: false # print what each job needs, and stop
download_only: false # fetch the jobs' checkpoints, and stop
objective: null # what a sweeper such as Optuna's optimises: peak/lm_text/max_acc, for one

wandb:
  mode: offline # or online, or disabled
  project: diagram-probe

hydra:
  job:
    name: diagram-probe
    chdir: false
  run:
    dir: ${results_dir}/logs/${now:%Y-%m-%d_%H-%M-%S}
  sweep:
    dir: ${results_dir}/logs/${now:%Y-%m-%d_%H-%M-%S}
  help:
    header: |
      diagram-probe: where in a vision-language model a diagram becomes readable.

        diagram-probe model=smolvlm aspect=node_color data.per_class=10
        diagram-probe -m 'aspect=glob(*)'
