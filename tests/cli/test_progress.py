import io
from contextlib import nullcontext
from time import monotonic

import numba

from invtraffic.cli.progress import COMPILING, Display, announcing_compiles


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_quick_work_shows_nothing():
    display = Display(stream := Terminal())
    start = monotonic()
    with display.stage("Solving", None):
        display.draw(start + 0.1)
    display.clear()
    assert stream.getvalue() == ""


def test_a_terminal_gets_one_line_of_nested_stages_that_is_then_wiped():
    display = Display(stream := Terminal())
    with display.stage("Periods", 3) as period, display.stage("Solving", None) as step:
        period("")
        step("gap 1e-03")
        display.draw(monotonic() + 5)
    line = stream.getvalue().strip()
    assert line.endswith("s] Periods 1/3 > Solving: gap 1e-03")
    display.clear()
    assert stream.getvalue() == f"\r{line}\r\r{' ' * len(line)}\r"


def test_a_log_gets_a_line_now_and_then():
    display = Display(stream := io.StringIO())
    with display.stage("Fitting", None):
        start = monotonic()
        for second in range(2, 40):
            display.draw(start + second)
    assert stream.getvalue().count("Fitting\n") == 3
    assert "\r" not in stream.getvalue()


def test_a_compile_is_one_stage_however_deep():
    titles = []
    inner = numba.njit(lambda: 1)
    outer = numba.njit(lambda: inner() + 1)
    with announcing_compiles(lambda title, steps: nullcontext(titles.append(title))):
        assert outer() + outer() == 4
    assert titles == [COMPILING]


def test_compiles_in_a_row_show_as_one_wait():
    display = Display(stream := Terminal())
    with display.stage("Solving", None):
        start = monotonic()
        with display.stage(COMPILING, None):
            display.draw(start + 2)
        display.draw(start + 2.5)
        assert "Solving" not in stream.getvalue()
        display.draw(start + 4)
    assert stream.getvalue().count(COMPILING) == 2
    assert "Solving" in stream.getvalue()
