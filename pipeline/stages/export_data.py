"""A job's images as files, in Hugging Face's imagefolder form."""

from pathlib import Path

from ...data_gen import Dataset
from ...data_gen.imagefolder import imagefolder_files
from ..console import progress_bar
from ..job import Job
from ..stage import JobOutput
from ..store.keys import digest


class ExportData(JobOutput):
    name, title = "export_data", "Images"

    def write(self, job: Job) -> Path:
        source, size = job.source, job.image_size
        images = digest(source.training_description, source.test_description, len(source.subsets), job.config.seed)
        folder = job.store.root / "datasets" / f"{job.aspect.name}-{job.config.layout.name}-{size}px-{images[:12]}"
        tests = Dataset(sample for subset in source.subsets for sample in source.evaluation_set(subset, size))
        splits = {"train": source.train_set(size), "test": tests}
        with progress_bar("Exporting images", sum(len(data) + 1 for data in splits.values())) as advance:
            for path, content in imagefolder_files(splits):
                job.store.write(folder / path, content)
                advance(1)
        return folder
