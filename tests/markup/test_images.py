"""Publishing the images in a problem's statement."""

from tests.practice.illustrated_problem import FIGURE, PROBLEM, write_illustrated_problem
from tests.support import RUNNING_MEAN, run_cli, write_file


def test_image_is_published_and_removed_with_its_problem(tmp_path):
    bank, first_copy, second_copy = tmp_path / "bank", tmp_path / "first", tmp_path / "second"
    write_illustrated_problem(bank)
    write_file(bank / "running_mean.yaml", RUNNING_MEAN)
    name = "rotate.images/figures/quarter turn.svg"
    for source, copy in ((bank, first_copy), (first_copy, second_copy)):
        assert run_cli("publish", "--problems", source, "--out", copy).returncode == 0
        assert (copy / name).read_text() == FIGURE
    assert str(first_copy / name) in " ".join(run_cli("show", "rotate", "--problems", first_copy).stdout.split())
    assert run_cli("publish", "--problems", bank, "--out", first_copy, "--problem", "running_mean").returncode == 0
    assert not (first_copy / name).exists()


def test_image_url_cannot_publish_other_files(tmp_path):
    bank, secret = tmp_path / "bank", write_file(tmp_path / "secret.png", "86753")
    outside = ["../secret.png", "a/../../secret.png", "%2E%2E/secret.png", secret, "https://example.org/a.png"]
    urls = [*outside, "link.png", "rotate.yaml", "%00.png"]
    images = " ".join(f"![]({url})" for url in urls)
    write_file(bank / "rotate.yaml", PROBLEM.replace("![A quarter turn](figures/quarter%20turn.svg)", images))
    (bank / "link.png").symlink_to(secret)
    process = run_cli("publish", "--problems", bank, "--out", tmp_path / "out")
    assert process.returncode == 0 and process.stderr.count("An image will not show") == len(urls)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["catalogue.json", "rotate.key.json"]
