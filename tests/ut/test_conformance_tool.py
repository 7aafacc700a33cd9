"""How tools/conformance.py counts, on a made-up checkout."""

from tools import conformance

TESTS = """import pypto, pytest

@pypto.options(anything=1)
def test_good(): pass

@pytest.mark.parametrize("n", [0, 1])
def test_half(n): assert n

def test_skips(): pytest.skip()

def test_left_out(): assert False

def test_left_out_not(): pass
"""


def test_a_function_passes_only_if_all_its_cases_run_and_pass(tmp_path, monkeypatch, capsys):
    manual, tests = tmp_path / conformance.MANUAL, tmp_path / conformance.TESTS
    manual.mkdir(parents=True), tests.mkdir(parents=True)
    allowed = "import os; assert os.environ['PYPTO_PRO_ALLOW'] == 'race' and __name__ == '__main__'"
    programs = ["a fragment", allowed, allowed]
    (manual / "page.md").write_text("".join(f"```python\n{program}\n```\n" for program in programs))
    (tests / "test_a.py").write_text(TESTS)
    (tests / "conftest.py").write_text("import a_board")
    monkeypatch.setattr(conformance, "LEFT_OUT", {"test_a.py::test_left_out"})
    monkeypatch.setattr(conformance, "MISTAKES", {"page_1.py": "race"})

    assert conformance.main([str(tmp_path)]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "FAILED page_2.py",
        "1 of 2 examples pass",
        "1 of them ran with the real mistakes of their file allowed",
        "FAILED test_a.py::test_half",
        "FAILED test_a.py::test_skips",
        "2 of 4 test functions pass",
        "0 of them ran with the real mistakes of their file allowed",
    ]
