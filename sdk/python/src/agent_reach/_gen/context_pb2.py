# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load

load(
    globals(),
    b'\n\x16reach/v1/context.proto\x12\x08reach.v1\x1a\x1egoogle/protobuf/duration.pro'
    b'to\x1a\x1fgoogle/protobuf/timestamp.proto"\xc4\x01\n\x11PutContextRequest\x12\x1f\n\nses'
    b'sion_id\x18\x01 \x01(\tB\x00R\tsessionId\x12\x1f\n\x0bfields_json\x18\x02 \x01(\tR\nfieldsJson\x12\x1b\n\x08b'
    b'ase_ref\x18\x03 \x01(\tB\x00R\x07baseRef\x12\x16\n\x05share\x18\x04 \x03(\tB\x00R\x05share\x128\n\nexpires_in\x18\x05'
    b' \x01(\x0b2\x19.google.protobuf.DurationR\texpiresIn"p\n\x12PutContextResponse'
    b'\x12\x1f\n\x0bcontext_ref\x18\x01 \x01(\tR\ncontextRef\x129\n\nexpires_at\x18\x02 \x01(\x0b2\x1a.google.p'
    b'rotobuf.TimestampR\texpiresAt"c\n\x11GetContextRequest\x12#\n\x0bcontext_ref'
    b'\x18\x01 \x01(\tB\x00H\x00R\ncontextRef\x12\x1b\n\x07call_id\x18\x02 \x01(\tB\x00H\x00R\x06callIdB\x0c\n\x08snapshot\x12'
    b'\x00"T\n\x12GetContextResponse\x12\x1f\n\x0bfields_json\x18\x01 \x01(\tR\nfieldsJson\x12\x1d\n\nsess'
    b'ion_id\x18\x02 \x01(\tR\tsessionId"m\n\x14DeleteContextRequest\x12#\n\x0bcontext_ref\x18\x01'
    b' \x01(\tB\x00H\x00R\ncontextRef\x12!\n\nsession_id\x18\x02 \x01(\tB\x00H\x00R\tsessionIdB\r\n\tsnaps'
    b'hots\x12\x00"1\n\x15DeleteContextResponse\x12\x18\n\x07deleted\x18\x01 \x01(\rR\x07deleted"\x14\n\x12Lis'
    b'tStorageRequest"\xaa\x01\n\x13ListStorageResponse\x12.\n\x06agents\x18\x01 \x03(\x0b2\x16.reach.'
    b'v1.AgentStorageR\x06agents\x12!\n\x0ctenant_bytes\x18\x02 \x01(\x01R\x0btenantBytes\x12\x1f\n\x0bli'
    b'mit_bytes\x18\x03 \x01(\x01R\nlimitBytes\x12\x1f\n\x0bshare_bytes\x18\x04 \x01(\x01R\nshareBytes"\xae\x01\n'
    b'\x0cAgentStorage\x12\x14\n\x05agent\x18\x01 \x01(\tR\x05agent\x12#\n\rcontext_bytes\x18\x02 \x01(\x01R\x0ccont'
    b'extBytes\x12\x1f\n\x0bevent_bytes\x18\x03 \x01(\x01R\neventBytes\x12\x1f\n\x0bqueue_bytes\x18\x04 \x01(\x01R\n'
    b'queueBytes\x12!\n\x0cqueued_calls\x18\x05 \x01(\rR\x0bqueuedCalls",\n\x12FreeStorageRequ'
    b'est\x12\x16\n\x05agent\x18\x01 \x01(\tB\x00R\x05agent"\x92\x01\n\x13FreeStorageResponse\x12+\n\x11deleted_s'
    b'napshots\x18\x01 \x01(\rR\x10deletedSnapshots\x12%\n\x0edeleted_events\x18\x02 \x01(\rR\rdelete'
    b"dEvents\x12'\n\x0fcancelled_calls\x18\x03 \x01(\rR\x0ecancelledCalls2\x8c\x03\n\x0eContextServ"
    b'ice\x12G\n\nPutContext\x12\x1b.reach.v1.PutContextRequest\x1a\x1c.reach.v1.PutCon'
    b'textResponse\x12G\n\nGetContext\x12\x1b.reach.v1.GetContextRequest\x1a\x1c.reach.'
    b'v1.GetContextResponse\x12P\n\rDeleteContext\x12\x1e.reach.v1.DeleteContextR'
    b'equest\x1a\x1f.reach.v1.DeleteContextResponse\x12J\n\x0bListStorage\x12\x1c.reach.v'
    b'1.ListStorageRequest\x1a\x1d.reach.v1.ListStorageResponse\x12J\n\x0bFreeStora'
    b'ge\x12\x1c.reach.v1.FreeStorageRequest\x1a\x1d.reach.v1.FreeStorageResponseb'
    b'\x06proto3'
)
