"""Each instruction that cpu devices run, against a GPU's bits and the bounds of the PTX manual.

h200.txt has a digest of the bits that an H200 gave for each exact form. To write it anew, run these
tests on a GPU with $HEDDLE_RECORD set to the path of a file.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from instructions import APPROXIMATE, EXACT, FLOATS, KINDS, OPERANDS, run, specified, values


def digest(data):
    return hashlib.sha256(data).hexdigest()[:8]


def record(results):
    """By form: a line with the digests of its text and of its results."""
    return {
        form: f"{digest(repr(tuple(form)).encode())} {digest(specified(form, results[form]).tobytes())}"
        for form in EXACT
    }


@pytest.mark.parametrize("options", [[], ["--checked"]])
def test_exact_instructions_on_cpu_devices_give_the_bits_that_an_h200_gave(heddle, nvcc, options):
    """A checked run takes its loads and stores one lane at a time."""
    known = set(Path(__file__).with_name("h200.txt").read_text().splitlines())
    lines = record(run(heddle, "--devices=cpu:1", *options))
    assert [form.code for form, line in lines.items() if line not in known] == []


def test_exact_instructions_give_the_bits_of_this_gpu(heddle):
    theirs, ours = (run(heddle, "--devices", spec) for spec in [heddle.require("0"), "cpu:1"])
    if path := os.environ.get("HEDDLE_RECORD"):
        Path(path).write_text("".join(line + "\n" for line in record(theirs).values()))
    differing = [
        f"{form.code} in thread {at[0]}: {ours[form][at[0]]:x}, not {theirs[form][at[0]]:x}"
        for form in EXACT
        if (at := np.flatnonzero(specified(form, ours[form]) != specified(form, theirs[form]))).size
    ]
    assert differing == []


def beyond_the_bound(form, bound, bits):
    """The operands for which it is. The bounds hold for normal numbers."""
    exponent, _ = FLOATS[form.result.removesuffix("x2")]
    least, most = 2.0 ** (2 - 2 ** (exponent - 1)), 2.0 ** (2 ** (exponent - 1) - 1)
    operands = [values(t, OPERANDS[KINDS.index(t), k]) for k, t in enumerate(form.sources)]
    with np.errstate(all="ignore"):
        exact = bound.function(*operands)
        error = abs(values(form.result, bits) - exact)
    counts = np.all([(abs(x) >= least) & (abs(x) <= most) for x in [*operands, exact]], axis=0)
    counts &= abs(operands[-1]) <= bound.reach
    assert counts.sum() > 200
    allowed = bound.relative * abs(exact[counts]) + bound.absolute
    return operands[0][counts][~(error[counts] <= allowed)].tolist()


def test_approximate_instructions_are_within_the_bounds_of_the_manual(heddle, device):
    results = run(heddle, "--devices", device)
    beyond = {f.code: beyond_the_bound(f, bound, results[f]) for f, bound in APPROXIMATE.items()}
    assert {code: operands for code, operands in beyond.items() if operands} == {}
