# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load

load(
    globals(),
    b'\n\x16reach/v1/context.proto\x12\x08reach.v1\x1a\x1egoogle/protobuf/duration.pro'
    b'to\x1a\x1fgoogle/protobuf/timestamp.proto"\x88\x02\n\x11PutContextRequest\x12\x1f\n\nses'
    b'sion_id\x18\x01 \x01(\tB\x00R\tsessionId\x12\x1f\n\x0bfields_json\x18\x02 \x01(\tR\nfieldsJson\x12\x1b\n\x08b'
    b'ase_ref\x18\x03 \x01(\tB\x00R\x07baseRef\x12\x16\n\x05share\x18\x04 \x03(\tB\x00R\x05share\x128\n\nexpires_in\x18\x05'
    b' \x01(\x0b2\x19.google.protobuf.DurationR\texpiresIn\x12\x1a\n\x07subject\x18\x06 \x01(\tB\x00R\x07s'
    b'ubject\x12&\n\x0eparent_call_id\x18\x07 \x01(\tB\x00R\x0cparentCallId"p\n\x12PutContextResp'
    b'onse\x12\x1f\n\x0bcontext_ref\x18\x01 \x01(\tR\ncontextRef\x129\n\nexpires_at\x18\x02 \x01(\x0b2\x1a.goog'
    b'le.protobuf.TimestampR\texpiresAt"c\n\x11GetContextRequest\x12#\n\x0bcontext'
    b'_ref\x18\x01 \x01(\tB\x00H\x00R\ncontextRef\x12\x1b\n\x07call_id\x18\x02 \x01(\tB\x00H\x00R\x06callIdB\x0c\n\x08snaps'
    b'hot\x12\x00"T\n\x12GetContextResponse\x12\x1f\n\x0bfields_json\x18\x01 \x01(\tR\nfieldsJson\x12\x1d\n\n'
    b'session_id\x18\x02 \x01(\tR\tsessionId"m\n\x14DeleteContextRequest\x12#\n\x0bcontext_r'
    b'ef\x18\x01 \x01(\tB\x00H\x00R\ncontextRef\x12!\n\nsession_id\x18\x02 \x01(\tB\x00H\x00R\tsessionIdB\r\n\ts'
    b'napshots\x12\x00"1\n\x15DeleteContextResponse\x12\x18\n\x07deleted\x18\x01 \x01(\rR\x07deleted"\x14\n'
    b'\x12ListStorageRequest"\xaa\x01\n\x13ListStorageResponse\x12.\n\x06agents\x18\x01 \x03(\x0b2\x16.re'
    b'ach.v1.AgentStorageR\x06agents\x12!\n\x0ctenant_bytes\x18\x02 \x01(\x01R\x0btenantBytes\x12\x1f'
    b'\n\x0blimit_bytes\x18\x03 \x01(\x01R\nlimitBytes\x12\x1f\n\x0bshare_bytes\x18\x04 \x01(\x01R\nshareBytes'
    b'"\xae\x01\n\x0cAgentStorage\x12\x14\n\x05agent\x18\x01 \x01(\tR\x05agent\x12#\n\rcontext_bytes\x18\x02 \x01(\x01R\x0c'
    b'contextBytes\x12\x1f\n\x0bevent_bytes\x18\x03 \x01(\x01R\neventBytes\x12\x1f\n\x0bqueue_bytes\x18\x04 \x01'
    b'(\x01R\nqueueBytes\x12!\n\x0cqueued_calls\x18\x05 \x01(\rR\x0bqueuedCalls",\n\x12FreeStorage'
    b'Request\x12\x16\n\x05agent\x18\x01 \x01(\tB\x00R\x05agent"\x92\x01\n\x13FreeStorageResponse\x12+\n\x11delet'
    b'ed_snapshots\x18\x01 \x01(\rR\x10deletedSnapshots\x12%\n\x0edeleted_events\x18\x02 \x01(\rR\rde'
    b"letedEvents\x12'\n\x0fcancelled_calls\x18\x03 \x01(\rR\x0ecancelledCalls2\x8c\x03\n\x0eContext"
    b'Service\x12G\n\nPutContext\x12\x1b.reach.v1.PutContextRequest\x1a\x1c.reach.v1.Pu'
    b'tContextResponse\x12G\n\nGetContext\x12\x1b.reach.v1.GetContextRequest\x1a\x1c.re'
    b'ach.v1.GetContextResponse\x12P\n\rDeleteContext\x12\x1e.reach.v1.DeleteCont'
    b'extRequest\x1a\x1f.reach.v1.DeleteContextResponse\x12J\n\x0bListStorage\x12\x1c.rea'
    b'ch.v1.ListStorageRequest\x1a\x1d.reach.v1.ListStorageResponse\x12J\n\x0bFreeS'
    b'torage\x12\x1c.reach.v1.FreeStorageRequest\x1a\x1d.reach.v1.FreeStorageRespo'
    b'nseb\x06proto3'
)
