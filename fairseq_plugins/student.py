"""The student's task. It imports the student's code only when used, so that the other tasks need none of it."""

from pathlib import Path
from typing import Any

from fairseq.tasks import register_task

from anchored_nmt.errors import AnchoredError
from anchored_nmt.training.prepared_data import PreparedData
from fairseq_plugins.tasks import AnchoredConfig, AnchoredTask


@register_task("anchored_distillation", dataclass=AnchoredConfig)
class AnchoredDistillationTask(AnchoredTask):
    """Mask-predict, on a teacher's translations."""

    def open_data(self, directory: Path) -> PreparedData:
        from anchored_nmt.student.data import StudentData
        from anchored_nmt.student.training import StudentNetworks, StudentRunner

        self.networks_class, self.runner_class = StudentNetworks, StudentRunner
        return StudentData(directory)

    def build_generator(self, *arguments: Any, **options: Any) -> Any:
        raise AnchoredError("fairseq cannot generate with a student; use `anchored-nmt translate`")
