import pytest
from importing.folders import Folder


@pytest.fixture
def folder(project):
    return Folder(project.path / ".pi-ensemble", project.path)


@pytest.fixture
def bring(project, folder):
    """Import, and check what must always hold: a sound ledger, and nothing more the second time."""

    def run(source=folder, **options):
        ledger, before = project.ledger(), source.contents()
        rehearsed = ledger.import_folder(source.path, dry_run=True, **options)
        result = ledger.import_folder(source.path, **options)
        tip = ledger.tip()
        assert rehearsed == result
        assert ledger.import_folder(source.path, **options).added == {}
        assert ledger.tip() == tip
        assert [found for found in ledger.doctor(full=True) if found.status == "fail"] == []
        assert source.contents() == before
        return result

    return run
