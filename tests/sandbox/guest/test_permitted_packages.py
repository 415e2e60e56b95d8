"""A permitted package works in the Linux sandbox, including the modules that it imports lazily."""

from functools import partial
from importlib import resources

import pytest

from grader import Grader
from tests.sandbox.guest.library_calls import LIBRARY_CALLS
from tests.sandbox.kernels import linux_only
from tests.support import collapse_whitespace, get_violation_ids, make_problem_text, needs_torch, run_cli, write_file

pytestmark = linux_only

FUNCTION_BODIES = {
    "numpy": """
        import numpy as np
        return np.fft.fft([1, 2]), np.random.default_rng().random()""",
    "sklearn": """
        from sklearn import datasets, linear_model, model_selection
        x, _, y, _ = model_selection.train_test_split(*datasets.make_regression(20, 2))
        return linear_model.Ridge().fit(x, y).coef_""",
    "scipy": """
        import scipy, scipy.signal
        from scipy import stats, optimize, cluster, io
        return (scipy.special.logsumexp([0, 0]), scipy.signal.lfilter([1], [1, -0.5], [1, 1]), stats.norm.cdf(0),
                optimize.minimize(lambda x: (x[0] - 1) ** 2, [0]).x.round(3), optimize.linprog([1], bounds=[(2, 3)]).x,
                stats.norm.rvs(), scipy.linalg.expm([[1.0]]), scipy.fft.fft([1, 2]))""",
    "pandas": """
        import io, pandas as pd
        table = pd.read_csv(io.StringIO("day,x\\n2020-01-01,1\\n2020-01-02,3"), parse_dates=["day"])
        print(table.describe())
        return table.set_index("day").tz_localize("Europe/Paris").resample("2D").mean().to_numpy(), table.to_csv()""",
    "gymnasium": """
        import gymnasium as gym
        pole, lake = gym.make("CartPole-v1"), gym.make("FrozenLake-v1")
        many = gym.make_vec("CartPole-v1", 2, vectorization_mode="sync")
        return pole.reset()[0], pole.step(pole.action_space.sample())[0], lake.unwrapped.P[0], many.reset()[0]""",
    "matplotlib": """
        import io, matplotlib.pyplot as plt
        from mpl_toolkits.mplot3d import Axes3D
        (line,) = plt.plot([1, 2], label="$x^2$")
        plt.imshow([[1, 2]]); plt.colorbar(); plt.legend(); plt.tight_layout()
        plt.savefig("plot.png"); plt.savefig(io.BytesIO(), format="svg"); plt.show()
        return line.get_ydata()""",
    "torch": """
        import torch, torch.nn.functional as F
        from torch import nn
        net = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(8, 3))
        optimiser = torch.optim.Adam(net.parameters())
        data = torch.utils.data.TensorDataset(torch.randn(8, 1, 3, 3))
        for (batch,) in torch.utils.data.DataLoader(data, 4, shuffle=True):
            policy = torch.distributions.Categorical(logits=net(batch))
            policy.log_prob(policy.sample()).mean().backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1)
            optimiser.step()
        out, _ = nn.LSTM(2, 2)(torch.ones(3, 2))
        return net.state_dict(), F.softmax(out, 0).bfloat16(), torch.func.grad(torch.sin)(torch.tensor(1.0))""",
}


@pytest.mark.parametrize(
    "package", [pytest.param(name, marks=needs_torch if name == "torch" else ()) for name in FUNCTION_BODIES]
)
def test_permitted_package_works_in_the_sandbox(spawned_zygotes, make_problem_grader, package):
    source = f"def f():{FUNCTION_BODIES[package]}"
    fields = {"function": "f", "starter": "def f(): ...", "cases": [{"args": {}}], "limits": {"cpu_seconds": 20}}
    grade = make_problem_grader(**fields, reference=source, imports=sorted({"numpy", package}), fix=False)
    assert grade(source)["passed"]
    # The calls draw random numbers, so they are not in the run whose value is compared.
    (case,) = grade(f"def f():{LIBRARY_CALLS[package]}\n        raise SystemError('all calls returned')")["cases"]
    assert "all calls returned" in case["message"], case
    assert "cannot be used here" in grade("def f(): import yaml")["cases"][0]["message"]


def test_shared_libraries_named_after_the_distribution_load_on_first_use(make_problem_grader):
    source = "def f():\n    from PIL import Image\n    return Image.new('L', (2, 3)).size"
    cases = [{"args": {}, "expected": [2, 3]}]
    grade = make_problem_grader(function="f", starter="def f(): ...", reference=source, imports=["PIL"], cases=cases)
    assert grade(source)["passed"]


@pytest.mark.parametrize("database", ["tzdata package", "PYTHONTZPATH"])
def test_time_zone_database_is_readable(make_problem_grader, monkeypatch, tmp_path, database):
    directory = tmp_path / "zoneinfo"
    write_file(directory / "Custom" / "Zone", resources.read_binary("tzdata", "zoneinfo/Asia/Tokyo"))
    search_path, key = (str(directory), "Custom/Zone") if database == "PYTHONTZPATH" else ("", "Asia/Tokyo")
    monkeypatch.setenv("PYTHONTZPATH", search_path)
    source = (
        "import datetime, zoneinfo\n"
        "def f(key): return zoneinfo.ZoneInfo(key).utcoffset(datetime.datetime(2020, 1, 1)).seconds"
    )
    cases = [{"args": {"key": key}, "expected": 9 * 3600}]
    assert make_problem_grader(function="f", starter="def f(key): ...", reference=source, cases=cases)(source)["passed"]


@needs_torch
def test_tensors_are_converted_and_compared(make_problem_grader):
    starter = "def f(x: torch.Tensor, n: Float[Tensor, 'b']): ..."
    source = "import torch\ndef f(x, n): {}".format
    reference_body = "return (x * n).sum() + (x.dtype == torch.int64) + (n.dtype == torch.float32)"
    cases = [{"args": {"x": [1, 2], "n": [3, 4]}, "expected": 13}]
    grade = make_problem_grader(
        function="f",
        starter=starter,
        reference=source(reference_body),
        imports=["torch"],
        returns="tensor",
        cases=cases,
        fix=False,
    )
    assert grade(source("return torch.tensor(13.0, requires_grad=True)"))["passed"]
    assert get_violation_ids(grade(source("x += 1; return 13"))) == ["modified_argument", "wrong_type"]
    demo_settings = (
        "\ntorch.set_default_device('cuda'); torch.set_default_dtype(torch.float64); torch.set_grad_enabled(False)"
    )
    value_under_defaults = (
        "12 + torch.ones((), requires_grad=True).mul(1).requires_grad * torch.ones(()).element_size() / 4"
    )
    assert grade(source(f"return torch.tensor({value_under_defaults})") + demo_settings)["passed"]
    assert grade("import torch\n@torch.compile\ndef f(x, n): return (x * n).sum() + 2")["passed"]
    case = grade(source("return torch.ones(2)"))["cases"][0]
    assert case["call"] == "f(torch.tensor([1, 2]), torch.tensor([3, 4], dtype=torch.float32))"
    assert grade(source("return torch.ones(2**30)"))["cases"][0]["status"] == "memory"


@pytest.fixture
def run_with_package(tmp_path):
    """Returns a command runner for a bank that permits the package `first`, which imports `second` lazily."""
    site = tmp_path / "site"
    for name, requirements, code in (
        ("first", "Requires-Dist: second", "def value(): import second; return second.VALUE"),
        ("second", "", "VALUE = 1"),
    ):
        write_file(site / name / "__init__.py", code)
        write_file(site / f"{name}-1.dist-info" / "METADATA", f"Name: {name}\nVersion: 1\n{requirements}\n")
        write_file(site / f"{name}-1.dist-info" / "top_level.txt", name)
    reference = "import first\ndef f(): return first.value()"
    keys = {"function": "f", "starter": "def f(): ...", "reference": reference, "cases": [{"args": {}}]}
    write_file(tmp_path / "bank" / "p.yaml", make_problem_text(**keys, imports=["first"]))
    write_file(tmp_path / "class" / "ada" / "p.py", "def f(): return 1")
    return partial(run_cli, cwd=tmp_path, setup_code=f"import sys; sys.path.append({str(site)!r})")


def test_package_upgrade_invalidates_answer_keys_and_stored_results(run_with_package, tmp_path):
    arguments = "grade", "class", "--problems=bank", "--out=out", "--no-fix"
    assert run_with_package(*arguments).returncode == 0
    write_file(tmp_path / "site" / "first" / "__init__.py", "def value(): return 2")
    assert run_with_package(*arguments).returncode == 1


@pytest.mark.parametrize("code", [None, "raise OSError('no luck')", "import os; os._exit(1)"])
def test_missing_or_broken_package_exits_with_status_2(run_with_package, tmp_path, code):
    assert run_with_package("publish", "--problems=bank", "--out=copy").returncode == 0
    if code:
        write_file(tmp_path / "site" / "first" / "__init__.py", code)
    else:
        (tmp_path / "site" / "first").rename(tmp_path / "gone")
    for bank in ("bank", "copy"):
        for command in (["check", "class/ada/p.py"], ["grade", "class"]):
            process = run_with_package(*command, "--problems", bank)
            assert (process.returncode, process.stdout, "package" in collapse_whitespace(process.stderr)) == (
                2,
                "",
                True,
            )


def test_package_permitted_by_one_problem_is_not_available_to_another(tmp_path):
    keys = {"function": "f", "starter": "def f(): ...", "reference": "def f(): return 1", "cases": [{"args": {}}]}
    write_file(tmp_path / "plain.yaml", make_problem_text(**keys, fix=False))
    write_file(tmp_path / "with_yaml.yaml", make_problem_text(**keys, imports=["yaml"]))
    source = "import importlib\ndef f(): return importlib.import_module('yaml') and 1"
    with Grader(tmp_path) as grader:
        assert [grader.grade_source(source, name)["passed"] for name in ("with_yaml", "plain")] == [True, False]
