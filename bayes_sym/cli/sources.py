"""Where the command line's models come from."""

import sys
from pathlib import Path

from bayes_sym.errors import ModelError

MODEL_HELP = "a .bayes file, - for standard input, or the model's text"


def read_file(name: str) -> str:
    """The text of a file, or of standard input for -."""
    content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def model_text(argument: str) -> str:
    """A model always has a ~, so an argument without one names a file."""
    is_text = not argument.endswith(".bayes") and any(sign in argument for sign in "~∼˜=")
    return argument if is_text else read_file(argument)
