"""The fields that clients send, and the replies that they get."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import File, UploadFile
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile as AnyUpload

from hhmodel.options import RestraintRule, Selection
from hhmodel.server.store import Status
from hhmodel.server.submission import PARTS, Task, Upload

Text = Annotated[str | None, Field(max_length=4000)]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass for its default

    def choices(self) -> dict[str, Any]:
        """The fields that are no files, and were given. An empty one counts as not given."""
        return {name: value for name, value in self if name not in PARTS and value not in (None, "")}

    def uploads(self) -> list[Upload]:
        """The files. A browser sends one without a name for a chooser that was left empty."""
        parts = [(name, value if isinstance(value, list) else [value]) for name, value in self if name in PARTS]
        return [
            Upload(part, file.filename or "", file.file)
            for part, files in parts
            for file in files
            if isinstance(file, AnyUpload) and (file.filename or part == "input")
        ]


class Rebuilding(_Form):
    hits: Text = Field(None, examples=["1,3,7"])
    like: Text = Field(None, description="The hit whose state is to be built", examples=["3LCK"])
    assembly: Text = Field(None, examples=["auto", "none", "A4", "A2B2", "1abc:1"])
    ligands: Text = Field(None, examples=["auto", "none", "NAD,ZN"])


class Building(Rebuilding):
    input: UploadFile = File(description="A sequence, an .hhr, a PIR or FASTA alignment, an .a3m or an .hhm")
    partners: list[UploadFile] = File([], description="With `complex`, the inputs of the other chains")
    query: UploadFile | None = File(None, description="The full sequence, as FASTA")
    templates: list[UploadFile] = File([], description="Coordinate files. A name such as b.cif:B picks a chain.")
    align: bool | None = Field(None, description="Beside an .hhr, also align the templates that no hit names")
    search: bool | None = Field(None, description="Aligned FASTA holds homologs to search with, not templates")
    complex: bool | None = Field(None, description="The input's records, or it and its partners, make one model")
    target: Text = None
    backend: Literal["native", "mtmg"] | None = None
    select: Selection | None = None
    restraints: RestraintRule | None = None
    exclude: Text = Field(None, examples=["2UVO,1ABC_A"])
    range: Text = Field(None, examples=["500-796"])
    trim: bool | None = None
    realign: bool | None = None
    models: int | None = None
    seed: int | None = None


class _Editing(_Form):
    input: UploadFile = File(description="A PDB or mmCIF file")
    seed: int | None = None


class Completing(_Editing):
    query: UploadFile | None = File(None, description="The chains' sequences, if the file lacks them")
    templates: list[UploadFile] = File([], description="Structures of relatives, to guide the gaps")
    ends: bool | None = Field(None, description="Also build the missing ends of the chains")
    loop: Text = Field(None, description="Stretches to rebuild", examples=["A:45-52"])
    models: int | None = None


class Mutating(_Editing):
    mutations: str = Field(max_length=100_000, description="One model a line", examples=["A:V66K\nA:V66K,A:G20W"])


class Accepted(BaseModel):
    id: str = Field(description="Whoever has it can read and delete the job")


class JobState(Accepted):
    status: Status
    stage: str = Field(description="Of a running job: searching, reading, selecting, ...; otherwise its status")
    task: Task
    title: str = Field(description="The query's name, or the start of its sequence")
    name: str = Field(description="Of the input file")
    search: bool
    options: dict[str, Any] = Field(description="The fields that the client gave")
    parent: str | None = Field(description="The job that this one was rebuilt from")
    ahead: int = Field(description="Jobs that wait in front of it")
    created: datetime
    expires: datetime | None = Field(description="Set when the job ends")
    error: str | None
    files: list[str] = Field(description="What can be fetched below this address")
    report: dict[str, Any] | None


class Sent(BaseModel):
    field: str
    name: str
    chain: str | None
