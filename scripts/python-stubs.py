"""Generates the Python SDK's stubs from proto/. With --check, fails if the committed ones differ.

protoc's own Python modules demand a protobuf as new as the compiler, and enter the process-wide pool, where they would
clash with a user's copy of buf.validate or of these contracts. So protoc writes only the type stubs, and the modules
load into a pool of their own, without the validation rules, which only the server reads.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "sdk/python/src/agent_reach/_gen"
# Each after those that it imports.
CONTRACTS = ["errors", "invoke", "callback", "context", "erasure", "event", "registry", "router", "admin", "channel"]
HEADER = "# Generated from proto/ by `scripts/python.sh generate`. Do not edit.\n"


def strip(file: FileDescriptorProto) -> None:
    file.dependency[:] = [name for name in file.dependency if not name.startswith("buf/")]
    file.DiscardUnknownFields()


def module(file: FileDescriptorProto) -> str:
    imported = [Path(name).stem for name in file.dependency if name.startswith("reach/")]
    data = file.SerializeToString(deterministic=True)
    lines = ["from .._contracts import load", *(f"from . import {name}_pb2" for name in imported), "", "load("]
    lines += ["    globals(),", *(f"    {data[at : at + 64]!r}" for at in range(0, len(data), 64)), ")"]
    return "\n".join(lines) + "\n"


def services(files: list[FileDescriptorProto]) -> str:
    lines = ["from .._contracts import Method", f"from . import {', '.join(f'{name}_pb2' for name in CONTRACTS)}"]
    for file in files:
        for service in file.service:
            lines += ["", "", f"class {service.name}:"]
            for method in service.method:
                path = f"/{file.package}.{service.name}/{method.name}"
                types = (
                    f"{Path(file.name).stem}_pb2.{name.split('.')[-1]}"
                    for name in (method.input_type, method.output_type)
                )
                lines.append(f'    {method.name} = Method("{path}", {", ".join(types)})')
    return "\n".join(lines) + "\n"


def generate(scratch: Path) -> dict[str, str]:
    image = scratch / "image.binpb"
    flags = ["--as-file-descriptor-set", "--exclude-source-info", "-o", image]
    subprocess.run([ROOT / "node_modules/.bin/buf", "build", "proto", *flags], cwd=ROOT, check=True)
    by_name = {file.name: file for file in FileDescriptorSet.FromString(image.read_bytes()).file}
    files = [by_name[f"reach/v1/{name}.proto"] for name in CONTRACTS]
    for file in files:
        strip(file)
    image.write_bytes(FileDescriptorSet(file=by_name.values()).SerializeToString())
    if protoc.main(["protoc", f"--descriptor_set_in={image}", f"--pyi_out={scratch}", *(file.name for file in files)]):
        sys.exit("protoc failed")
    texts = {"__init__.py": "", "services.py": services(files)}
    for name, file in zip(CONTRACTS, files, strict=True):
        texts[f"{name}_pb2.py"] = module(file)
        types = (scratch / f"reach/v1/{name}_pb2.pyi").read_text()
        texts[f"{name}_pb2.pyi"] = types.replace("from reach.v1 import", "from . import")
    return {name: HEADER + text for name, text in texts.items()}


with tempfile.TemporaryDirectory() as folder:
    wanted = generate(Path(folder))
present = {path.name: path.read_text() for path in OUT.glob("*.py*")}
if "--check" in sys.argv:
    sys.exit(0 if present == wanted else "The Python stubs are out of date; run: scripts/python.sh generate")
OUT.mkdir(exist_ok=True)
for name in present.keys() - wanted.keys():
    (OUT / name).unlink()
for name, text in wanted.items():
    (OUT / name).write_text(text)
