"""Shows what kernels print on the CPU target."""

from pypto_pro.core.scoped import Scoped

is_muted = Scoped("is_muted", False)
"""For launches that are only trials. Redirecting stdout would silence other threads too."""


def show(text: str) -> None:
    if not is_muted.get():
        print(text, end="", flush=True)
