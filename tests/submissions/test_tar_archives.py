"""A tar archive is opened as a zip is, under the same limits."""

import gzip
import io
import tarfile
from compression import zstd

import pytest

from grader.submissions import files, tar
from grader.submissions.reading import UnreadableFileError
from grader.submissions.uploads import Upload, read_uploads
from tests.course.helpers import dry_run, read_grade_column, write_files
from tests.support import CORRECT_GAE, INCORRECT_GAE, make_zip, run_cli, write_file

COMPRESSIONS = {".tar": "", ".tar.gz": "gz", ".tgz": "gz", ".tar.bz2": "bz2", ".tar.xz": "xz", ".tar.zst": "zst"}
END_MARKER = bytes(1024)


def build_member(name, content=b"", tar_format=tarfile.PAX_FORMAT, **attributes):
    data = content.encode() if isinstance(content, str) else content
    header = tarfile.TarInfo(name)
    for attribute, value in ({"size": len(data)} | attributes).items():
        setattr(header, attribute, value)
    return header.tobuf(tar_format) + data + bytes(-len(data) % 512)


def build_tar(members, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(data), 0.5  # A fraction needs an extended header.
            archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def build_bomb(name, megabytes):
    """Return a zstd-compressed member `name` that has `megabytes` of zeros."""
    return zstd.compress(build_member(name, size=megabytes * 2**20)) + zstd.compress(bytes(2**20)) * megabytes


def read_upload(tmp_path, data):
    """Read the archive `data` as one learner's upload. Return each member's error message or code, by name."""
    file = files.FileEntry(str(write_file(tmp_path / "ada.tar", data)), ("ada.tar",))
    return {
        upload.name: str(content) if isinstance(content, UnreadableFileError) else content.text
        for upload, content in read_uploads([Upload(file, file.parts)])
        if content
    }


def test_class_archive_with_every_compression_and_nesting_is_graded(tmp_path):
    members = {
        f"class/{name}/hw{suffix}": build_tar({"./hw/gae.py": CORRECT_GAE, "./hw/._gae.py": b"\0"}, compression)
        for name, (suffix, compression) in zip(["al", "bo", "cy", "di", "ed", "flo"], COMPRESSIONS.items(), strict=True)
    }
    members["class/gus/hw.zip"] = make_zip({"hw.tgz": build_tar({"gae.py": INCORRECT_GAE})})
    members["class/zoë.TAR.GZ"] = build_tar(
        {"hw.zip": make_zip({"gae.py": "from impl import *", "impl.py": CORRECT_GAE}), "model.pth.tar": b"weights"}
    )
    process = run_cli(
        "grade", write_file(tmp_path / "hw.tar.gz", build_tar(members)), "--out", tmp_path / "out", "--no-fix"
    )
    expected_scores = dict.fromkeys(["al", "bo", "cy", "di", "ed", "flo", "zoë"], "1") | {"gus": "0.421053"}
    assert read_grade_column(tmp_path / "out", "gae") == expected_scores
    assert "unreadable" not in process.stdout


def test_layouts_are_recognized_as_in_a_zip(tmp_path):
    learner_archive = build_tar({"gae.py": CORRECT_GAE})
    write_files(
        tmp_path,
        {
            "own/ada.tar.gz": learner_archive,
            "own/bob.tgz": learner_archive,
            "canvas/liwei_102_9002_hw.tar.gz": learner_archive,
        },
    )
    assert dry_run(*(tmp_path / "own").iterdir()).learners == dry_run(tmp_path / "own").learners == {"ada", "bob"}
    assert dry_run(tmp_path / "canvas").get_learner_and_status("hw.tar.gz/gae.py") == ("liwei", "graded")
    write_file(tmp_path / "sections/monday.tar.gz", build_tar({"cy/gae.py": CORRECT_GAE, "di/gae.py": CORRECT_GAE}))
    assert dry_run(tmp_path / "sections", "--layout=monday/{learner}").learners == {"cy", "di"}
    metadata = "submission_1:\n  :submitters:\n  - :name: Ed\n"
    export = build_tar({"export/submission_metadata.yml": metadata, "export/submission_1/gae.py": CORRECT_GAE})
    assert dry_run(write_file(tmp_path / "export.tgz", export)).learners == {"Ed"}


def test_unsafe_members_are_rejected_and_others_are_read(tmp_path):
    sparse_headers = {"GNU.sparse.map": "0,1", "GNU.sparse.size": str(2**40)}
    members = [
        build_member("./gae.py", "replaced = 1"),
        build_member("symlink.py", type=tarfile.SYMTYPE, linkname="gae.py"),
        build_member("hardlink.py", type=tarfile.LNKTYPE, linkname="gae.py"),
        build_member("device.py", type=tarfile.CHRTYPE),
        build_member("pipe.py", type=tarfile.FIFOTYPE),
        build_member("../parent.py", "x = 1"),
        build_member("/absolute.py", "x = 1"),
        build_member("sparse.py", "x", pax_headers=sparse_headers),
        build_member("old_sparse.py", tar_format=tarfile.GNU_FORMAT, type=tarfile.GNUTYPE_SPARSE),
    ]
    data = zstd.compress(b"".join(members)) + build_bomb("large.py", 40)
    data += zstd.compress(build_member("gae.py", "x = 1")) + build_bomb("bomb.py", 600)
    expected_phrases = {"gae.py": "x = 1", "large.py": "limit of 32 MB", "bomb.py": "expands past the limit"}
    expected_phrases |= dict.fromkeys(["symlink.py", "hardlink.py"], "link")
    expected_phrases |= dict.fromkeys(["device.py", "pipe.py"], "not a regular file")
    expected_phrases |= dict.fromkeys(["parent.py", "absolute.py"], "leads out")
    expected_phrases |= dict.fromkeys(["sparse.py", "old_sparse.py"], "sparse file")
    actual = read_upload(tmp_path, data)
    assert {name: phrase for name, phrase in expected_phrases.items() if phrase in actual[name]} == expected_phrases
    assert [path.name for path in tmp_path.iterdir()] == ["ada.tar"]


def test_class_archive_past_the_limit_stops_the_run(tmp_path):
    data = zstd.compress(build_member("ada/gae.py", CORRECT_GAE)) + build_bomb("bob/bomb.py", 600)
    run = dry_run(write_file(tmp_path / "class.tar.zst", data))
    assert (run.status, "at `bob/bomb.py`" in run.stderr) == (2, True)


def test_archives_of_one_learner_share_the_expansion_limit():
    data = build_bomb("data.bin", 2) + zstd.compress(END_MARKER)
    budget = files.ExpansionBudget(3 * 2**20)
    assert [bool(files.list_archive("a.tar.zst", data, budget)[0].rejection_reason) for _ in range(2)] == [False, True]


def test_entry_count_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LEARNER_ARCHIVE_ENTRIES", 3)
    assert read_upload(tmp_path, build_tar(dict.fromkeys("abcd", ""))) == {"ada.tar": "It has more than 3 entries."}


FIRST_MEMBER = build_member("gae.py", "x = 1")
CORRUPT_ARCHIVES = {
    "empty": b"",
    "truncated between members": FIRST_MEMBER,
    "truncated in a member": FIRST_MEMBER[:514],
    "invalid header": FIRST_MEMBER + b"x" * 512 + FIRST_MEMBER + END_MARKER,
    "wrong checksum": gzip.compress(FIRST_MEMBER + END_MARKER)[:-8] + bytes(8),
    "negative size": FIRST_MEMBER + build_member("a.py", pax_headers={"size": "-1024"}) + END_MARKER,
    "huge header": build_member("a.py", pax_headers={"comment": "x" * 2**21}) + END_MARKER,
    "many large headers": build_member("a.py", pax_headers={"comment": "x" * 2**18}) * 8 + END_MARKER,
    "long name": build_member("a" * 5000) + END_MARKER,
    "chained headers": build_member("a" * 200, tar_format=tarfile.GNU_FORMAT)[:1024] * 1000,
} | {
    f"corrupt {name}": build_tar({"gae.py": CORRECT_GAE}, name)[:20] + b"\xff" * 99
    for name in ("gz", "bz2", "xz", "zst")
}


@pytest.mark.parametrize("damage", CORRUPT_ARCHIVES)
def test_corrupt_archive_is_rejected(tmp_path, damage):
    assert read_upload(tmp_path, CORRUPT_ARCHIVES[damage]) == {"ada.tar": "It is not a tar archive that can be read."}


def test_compressed_stream_is_read_once_whatever_the_order_of_access():
    class CountingFile(io.BytesIO):
        byte_count = 0

        def read(self, size=-1):
            data = super().read(size)
            self.byte_count += len(data)
            return data

    members = {f"{index}.py": f"x = {index}".encode() for index in range(2000)}
    file = CountingFile(build_tar(members))
    entries = tar.TarReader(2**30, 2000, lambda _: 100, lambda _: False).read_entries(file)
    assert {entry.name: entry.member.open(100).read() for entry in reversed(entries)} == members
    assert file.byte_count < 1.01 * len(file.getvalue())
