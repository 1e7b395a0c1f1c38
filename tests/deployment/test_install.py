"""Berth as a user installs it: outside the checkout. Only its dependencies are borrowed from this environment."""

import ast
import shutil
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import orjson
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deployment import example
from tests.support.processes import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree as git would see it, so that an ignored source file is missed here too."""
    for name in ("shared", "workers"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Source"]):
        run(*git, *step)
    return f"git+{folder.as_uri()}"


def runtime_packages(folder):
    """Link in what pip would install for Berth and no more, so that an undeclared dependency is missed here too."""
    folder.mkdir()
    wanted, seen = [Requirement(line) for line in PROJECT["dependencies"]], set()
    for requirement in wanted:
        if str(requirement) not in seen:
            seen.add(str(requirement))
            installed = distribution(requirement.name)
            for top in {file.parts[0] for file in installed.files} - {"..", *(link.name for link in folder.iterdir())}:
                (folder / top).symlink_to(installed.locate_file(top))
            wanted += [
                need
                for need in map(Requirement, installed.requires or [])
                if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in {"", *requirement.extras})
            ]
    return folder


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_berth_schedules_the_example(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    borrowed = packages / "borrowed.pth"
    borrowed.write_text(sysconfig.get_path("purelib"))  # for pip and the build
    python = home / "bin" / "python"
    run(python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", "--no-compile", source(tmp_path / "source"))
    borrowed.write_text(str(runtime_packages(tmp_path / "dependencies")))

    origins = run(python, "-c", "import berth, berth_workers as w; print(berth.__file__, w.__file__)", cwd=home).stdout
    assert [Path(file).parents[1] for file in origins.split()] == [packages, packages]
    answer = orjson.loads(run(home / "bin" / "berth", "run", "-f", example.FOLDER, "-o", "json", cwd=home).stdout)
    example.assert_placed_by_its_rules(answer["placements"])
    assert list(answer["pending"]) == ["default/report"]


def test_whatever_the_source_imports_is_a_dependency():
    imported = set()
    for file in [*ROOT.glob("shared/**/*.py"), *ROOT.glob("workers/**/*.py")]:
        for statement in ast.walk(ast.parse(file.read_text())):
            if isinstance(statement, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                imported.add(statement.module.partition(".")[0])
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
    declared.add("pydantic-core")  # pydantic pins its own
    providers = packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"berth", "berth_workers"}
    assert [name for name in foreign if declared.isdisjoint(map(canonicalize_name, providers[name]))] == []


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for wanted in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]):
        assert wanted.specifier.contains(pins[canonicalize_name(wanted.name)], prereleases=True), wanted
