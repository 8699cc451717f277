"""Lightning Thunder's transforms that drop guards. Here they do nothing: Dynamo's guards stay."""

from thunder.backend.transform import Transform


class PrunePrologueChecks(Transform):
    def __init__(self, prune_all_checks: bool = False) -> None:
        self.prune_all_checks = prune_all_checks


class ExtractionOnlyPrologueTransform(Transform):
    pass
