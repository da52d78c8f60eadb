"""Writing figures, tables and datasets as files of their own."""

from pathlib import Path

from ..errors import UsageError
from .console import progress_bar
from .files import ResultsFolder
from .job import Job, image_size
from .keys import Keys
from .records import read_results, record_paths


def export_exhibits(folder: ResultsFolder) -> Path:
    """The figures and tables of every finished job below the folder."""
    from ..reporting.export import exported_files

    if not (paths := record_paths(folder.root)):
        raise UsageError(f"{folder.root} holds no finished job to export")
    for name, content in exported_files(read_results(paths)):
        folder.write(folder.root / "export" / name, content)
    return folder.root / "export"


def export_dataset(job: Job) -> Path:
    """The job's images in Hugging Face's imagefolder form."""
    from ..data_gen import Dataset
    from ..data_gen.imagefolder import imagefolder_files

    folder, source = ResultsFolder(job.config.results_dir), job.source
    size = image_size(job)
    name = f"{job.aspect.name}-{job.config.layout.name}-{size}px-{Keys(job).dataset[:12]}"
    tests = Dataset(sample for subset in source.subsets for sample in source.evaluation_set(subset, size))
    splits = {"train": source.train_set(size), "test": tests}
    with progress_bar("Exporting images", sum(len(data) + 1 for data in splits.values())) as advance:
        for path, content in imagefolder_files(splits):
            folder.write(folder.root / "datasets" / name / path, content)
            advance(1)
    return folder.root / "datasets" / name
