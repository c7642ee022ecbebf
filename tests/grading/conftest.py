from tests.support.turns import between_turns

__all__ = ["between_turns"]
