"""The comparison of `patching_speed.py`, as lines of the table. It always takes SmolVLM-256M in float32."""

import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from unittest.mock import patch

from .bench import Bench
from .measuring import Check, Result


def measure(bench: Bench) -> Iterator[Result]:
    from . import patching_speed  # it imports nnsight

    with (
        patch("sys.argv", ["patching_speed", f"--pairs={bench.settings.pairs}"]),
        redirect_stdout(StringIO()) as output,
    ):
        patching_speed.main()
    text = output.getvalue()
    for start in ("from image features", "from pixels"):
        (ours,) = re.findall(rf"patch_from_twins, {start} +(\S+) s", text)
        ((name, peer, error),) = re.findall(rf"nnsight, ({start}.*?) +(\S+) s .* within (\S+)", text)
        yield Result(
            name=f"Patching from twins, {name}",
            ours=float(ours),
            peer=float(peer),
            notes=tuple(text.splitlines()[:2]),
            checks=(Check("largest difference in a logit", float(error), patching_speed.TOLERANCE["float32"]),),
        )
