"""Parsing and validating `TF_CONFIG`. TensorFlow itself hangs on most errors in it."""

import os
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from gnmt_tf.errors import UserError

CLUSTER_EXAMPLES = {
    "multi_worker": '{"cluster": {"worker": ["127.0.0.1:7001", "127.0.0.1:7002"]}, '
    '"task": {"type": "worker", "index": 0}}',
    "parameter_server": '{"cluster": {"chief": ["127.0.0.1:7000"], "ps": ["127.0.0.1:7001"], '
    '"worker": ["127.0.0.1:7002"]}, "task": {"type": "chief", "index": 0}}',
}
Job = Literal["chief", "worker", "ps"]


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"{address!r} is not host:port")
    return host.strip("[]"), int(port)


def _validate_address(address: str) -> str:
    parse_address(address)
    return address


class Task(BaseModel):
    type: Job
    index: int = Field(ge=0)


class Cluster(BaseModel):
    """The addresses of all tasks, and the task of this process."""

    jobs: dict[Job, Annotated[list[Annotated[str, AfterValidator(_validate_address)]], Field(min_length=1)]] = Field(
        alias="cluster"
    )
    task: Task

    @classmethod
    def from_environment(cls, strategy: str) -> Self:
        def make_error(problem: str) -> UserError:
            return UserError(
                f"{problem}. For training.strategy={strategy}, TF_CONFIG looks like {CLUSTER_EXAMPLES[strategy]}"
            )

        if not os.environ.get("TF_CONFIG"):
            raise make_error("TF_CONFIG is not set")
        try:
            cluster = cls.model_validate_json(os.environ["TF_CONFIG"])
        except ValidationError as error:
            first_error: Any = error.errors()[0]
            field = ".".join(str(part) for part in ("TF_CONFIG", *first_error["loc"]) if part != "[key]")
            raise make_error(f"{field}: {first_error['msg'].removeprefix('Value error, ')}") from None
        if problem := cluster._find_problem(strategy):
            raise make_error(f"TF_CONFIG.{problem}")
        return cluster

    @property
    def chief_job(self) -> Job:
        return "chief" if "chief" in self.jobs else "worker"

    @property
    def is_chief(self) -> bool:
        return self.task.type == self.chief_job and self.task.index == 0

    @property
    def addresses(self) -> list[str]:
        """All addresses, starting with the chief's."""
        return [*self.jobs.get("chief", []), *self.jobs.get("worker", []), *self.jobs.get("ps", [])]

    @property
    def own_address(self) -> str:
        return self.jobs[self.task.type][self.task.index]

    def _find_problem(self, strategy: str) -> str | None:
        required_jobs = ["worker"] if strategy == "multi_worker" else ["chief", "ps", "worker"]
        if missing := [job for job in required_jobs if job not in self.jobs]:
            return f"cluster.{missing[0]} is missing"
        if strategy == "multi_worker" and "ps" in self.jobs:
            return "cluster.ps lists parameter servers, which this strategy does not use"
        if len(self.jobs.get("chief", [])) > 1:
            return "cluster.chief lists more than one address"
        if duplicates := [address for address, count in Counter(self.addresses).items() if count > 1]:
            return f"cluster lists {duplicates[0]} more than once"
        if self.task.type not in self.jobs:
            return f"task.type is {self.task.type}, which the cluster does not list"
        if self.task.index >= (count := len(self.jobs[self.task.type])):
            return f"task.index is {self.task.index}, but must be below {count}, the size of cluster.{self.task.type}"
        return None
