from ._arguments import ErasureTarget, build, invalid, read
from ._connection import Connection
from ._gen import erasure_pb2
from ._gen.services import ErasureService
from ._types import Erasure, ErasureCall


async def erase(connection: Connection, target: ErasureTarget, confirm: bool) -> Erasure:
    given = read(target, ErasureTarget)
    if len(given) != 1:
        raise invalid("subject", "Give one of subject, session_id, agent and containing")
    if not isinstance(confirm, bool):
        raise invalid("confirm", "confirm must be True or False")
    message = build(erasure_pb2.EraseRequest, confirm=confirm, **given)
    calls: list[ErasureCall] = []
    open_calls: list[ErasureCall] = []
    while True:
        answer = await connection.send(lambda: connection.transport.unary(ErasureService.Erase, message, 60))
        calls += (ErasureCall(one.call_id, one.caller, one.capability) for one in answer.calls)
        open_calls += (ErasureCall(one.call_id, one.caller, one.capability) for one in answer.open_calls)
        if not answer.cursor:
            counts = {field.name: getattr(answer.counts, field.name) for field in answer.counts.DESCRIPTOR.fields}
            return Erasure(answer.erasure_id, counts, calls, open_calls)
        message.cursor = answer.cursor
