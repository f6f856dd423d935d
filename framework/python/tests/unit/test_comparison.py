import json
import os

import pytest

REFUSAL = "mine is imported from elsewhere"
# What a side that runs its own code says. It is the same on a machine with a GPU.
RAN = "Skipped: it ran"


def make_checkouts(project, folder, body="import mine\ndef test_a(): pytest.skip('it ran')"):
    for side in "old", "new":
        project.write(f"{side}/pytest.ini", "[pytest]")
        project.write(f"{side}/{folder}/mine/__init__.py", "")
        project.write(
            f"{side}/tests/test_a.py",
            "import pytest\n@pytest.fixture(autouse=True)\ndef _gpuexpect(): pass",
            body,
        )


def install(project, folder, *files, source=None, editable=False):
    for file in files:
        project.write(f"{folder}/{file}", "")
    record = f"{folder}/any-1.dist-info"
    project.write(f"{record}/METADATA", "Name: any\nVersion: 1")
    project.write(f"{record}/RECORD", *(f"{file},," for file in files))
    if source:
        origin = {"url": (project.path / source).as_uri(), "dir_info": {"editable": editable}}
        project.write(f"{record}/direct_url.json", json.dumps(origin))


@pytest.fixture
def compare(project, monkeypatch):
    def run(on_path, *arguments):
        monkeypatch.setenv("PYTHONPATH", str(project.path / on_path), prepend=os.pathsep)
        return project.command("compare", "old", "new", "--", *arguments)

    return run


def test_an_editable_install_is_refused_until_each_side_has_its_own_code(project, compare):
    make_checkouts(project, "python", "import hook, mine\ndef test_a(): pytest.skip('it ran')")
    install(project, "site", "hook.py", source="new", editable=True)
    project.write(
        "site/hook.py", f"import sys; sys.path.append({str(project.path / 'new/python')!r})"
    )
    output = compare("site")
    assert output.startswith("exit 2") and REFUSAL in output
    assert RAN in compare("site", "-o", "pythonpath=python")


def test_an_import_inside_a_test_is_refused_too(project, compare):
    make_checkouts(project, "python", "def test_a(): import mine")
    output = compare("new/python")
    assert output.startswith("exit 2") and REFUSAL in output


def test_an_installed_copy_is_refused(project, compare):
    make_checkouts(project, "bindings/python")
    install(project, "site", "mine/__init__.py")
    assert REFUSAL in compare("site")


def test_a_module_that_was_built_from_the_other_checkout_is_refused(project, compare):
    make_checkouts(project, "python", "import compiled\ndef test_a(): pass")
    install(project, "site", "compiled.py", source="new")
    assert "compiled is imported from elsewhere" in compare("site")


def test_libraries_in_a_checkouts_environment_and_their_namesakes_pass(project, compare):
    body = "import mine, library.a, library.b\ndef test_a(): pytest.skip('it ran')"
    make_checkouts(project, "src", body)
    install(project, "new/site", "library/__init__.py", "library/a.py", "library/b.py")
    project.write("old/examples/library/__init__.py", "")
    assert RAN in compare("new/site")
