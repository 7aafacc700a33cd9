from pypto_pro.schema import OPS
from tools import reference


def test_the_reference_pages_are_current(request):
    if request.config.getoption("--update-golden"):
        reference.main()

    kept = {path.name: path.read_text(encoding="utf-8") for path in reference.FOLDER.glob("*.md")}

    assert kept == reference.pages(), "run `python -m tools.reference`"


def test_every_public_operation_says_what_it_does():
    public = [op for op in OPS.values() if not op.function.__name__.startswith("_")]

    assert [op.name for op in public if not op.function.__doc__] == []
