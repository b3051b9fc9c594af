from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from invtraffic import InputError
from invtraffic.options.schema import Count, File, Options, Positive, Share, option
from invtraffic.options.verbs import VERBS


@dataclass(frozen=True, kw_only=True)
class Sample(Options):
    gap: Positive | None = option(None, "")
    steps: Count = option(1, "")
    weights: tuple[Share, ...] = option((), "")
    loss: Literal["squared", "huber"] = option("squared", "")
    times: bool = option(False, "")
    counts: File = option(None, "")


def test_flags_and_keywords_give_the_same_options():
    flags = {"gap": ".5", "steps": "3", "weights": "0.1, 1", "loss": "Huber", "times": "true"}
    keywords = {"steps": np.int64(3), "weights": np.array([0.1, 1]), "loss": "huber", "times": True}
    assert Sample.parse(flags) == Sample.parse(keywords | {"gap": 0.5})


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("gap", "x", "Give a number above 0."),
        ("gap", "inf", "Give a finite number."),
        ("steps", 1.5, "Give a whole number of at least 1."),
        ("weights", "0.5,2", "at least 0 and no more than 1. Separate several with commas."),
        ("loss", "hubber", "Did you mean 'huber'?"),
        ("times", "maybe", "Give true or false."),
        ("stepz", 1, "Did you mean 'steps'?"),
    ],
)
def test_bad_value_gets_a_fix(name, value, fix):
    with pytest.raises(InputError) as caught:
        Sample.parse({name: value})
    assert name in str(caught.value)
    assert str(caught.value).endswith(fix)


def test_record_is_plain():
    record = Sample.parse({"counts": Path("c.csv"), "weights": 1}).record()
    assert (record["counts"], record["weights"]) == ("c.csv", [1.0])


@pytest.mark.parametrize("verb", VERBS)
def test_no_option_takes_a_scenario_s_own_key(verb):
    names = {entry.name for entry in VERBS[verb].schema.entries()}
    assert names.isdisjoint({"format", "description", "verb", "source"})
