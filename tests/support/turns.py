"""Making something happen in the midst of work that is done in many transactions."""

import pytest


class Killed(BaseException):
    pass


def kill():
    raise Killed


@pytest.fixture
def between_turns(monkeypatch):
    """Have something happen once, after a module's first turn of one row."""

    def arrange(module, event):
        waiting = [event]

        def in_turns(values, _size):
            for number, value in enumerate(values):
                if number == 1 and waiting:
                    waiting.pop()()
                yield [value]

        monkeypatch.setattr(module, "in_turns", in_turns)

    return arrange
