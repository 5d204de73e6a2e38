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
    b'ion_id\x18\x02 \x01(\tR\tsessionId2\xa2\x01\n\x0eContextService\x12G\n\nPutContext\x12\x1b.reach'
    b'.v1.PutContextRequest\x1a\x1c.reach.v1.PutContextResponse\x12G\n\nGetContex'
    b't\x12\x1b.reach.v1.GetContextRequest\x1a\x1c.reach.v1.GetContextResponseb\x06pr'
    b'oto3'
)
