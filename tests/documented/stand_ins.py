"""Local stand-ins for what the manual's examples take for granted."""

import ast
import shlex
import shutil
import tomllib

from support import ROOT

SOURCES = ("pyproject.toml", "README.md", "fairaudit", "plugins", "templates")
GIT_USER = "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"

# The repository that a workflow runs in, made as docs/reviews.md says. It has a remote to push to,
# fairaudit has a git URL, and the step that fetches scores takes the periods that the page made.
REPOSITORY = f"""
git init --quiet fairaudit.git
cp -r {shlex.join(str(ROOT / name) for name in SOURCES)} fairaudit.git
git -C fairaudit.git add -- . ':!*.pyc'
{GIT_USER} -C fairaudit.git commit --quiet --message "Add fairaudit"
git init --quiet --bare origin.git
git clone --quiet origin.git workspace
cd workspace
(echo 'keep_rows = 0'; cat ../review.toml) > review.toml
echo 'history/** -text' > .gitattributes
printf '#!/bin/sh\\ncp -r ../20??-Q? .\\n' > fetch-scores.sh
chmod +x fetch-scores.sh
git add .
{GIT_USER} commit --quiet --message "Set up the review"
git push --quiet --set-upstream origin HEAD
"""
WORKSPACE = "workspace"
WORKFLOW_VARIABLES = {"${{ vars.FAIRAUDIT_URL }}": "file://$PWD/../fairaudit.git"}


def variables(folder):
    """MLflow keeps its runs in a folder and reports to nobody. git reads no user's settings."""
    return {
        "MLFLOW_TRACKING_URI": (folder / "mlruns").as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "GITHUB_STEP_SUMMARY": str(folder / "step-summary.md"),
        "GIT_CONFIG_GLOBAL": "/dev/null",
    }


def write_script(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)


def lay_out_clone(folder):
    """A clone without the product's source, in which `make` finds everything installed.

    Its suite is one test, since `make test` would otherwise start the test that runs it.
    """
    (folder / "tests").mkdir()
    for name in ("Makefile", "pyproject.toml", "constraints.txt", "tests/no_skips.py"):
        shutil.copy(ROOT / name, folder / name)
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks")
    (folder / "tests" / "test_installed.py").write_text(
        "import importlib.util\n\n"
        "def test_installed():\n    assert importlib.util.find_spec('fairaudit')\n"
    )
    for stamp in ("product", "development"):
        (folder / ".venv" / stamp).touch()


def _is_definition(statement):
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.ClassDef | ast.FunctionDef)


def plugin_package(fragment, python_blocks):
    """The name and the files of a package around a piece of pyproject.toml with an entry point.

    The entry point's module holds what the page's Python has imported and defined so far.
    """
    ((name, module),) = tomllib.loads(fragment)["project"]["entry-points"]["fairaudit"].items()
    statements = filter(_is_definition, ast.parse("\n".join(python_blocks)).body)
    project = (
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        f'[project]\nname = "{module}"\nversion = "1"\n'
    )
    return name, {
        f"{name}/pyproject.toml": project + fragment,
        f"{name}/{module}.py": "\n".join(map(ast.unparse, statements)),
    }
