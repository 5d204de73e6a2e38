# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load

load(
    globals(),
    b'\n\x16reach/v1/channel.proto\x12\x08reach.v1\x1a\x1fgoogle/protobuf/timestamp.pr'
    b'oto"\xb7\x02\n\x07Channel\x12\x12\n\x04name\x18\x01 \x01(\tR\x04name\x12\x12\n\x04kind\x18\x02 \x01(\tR\x04kind\x12\x12\n\x04host\x18'
    b'\x03 \x01(\tR\x04host\x12"\n\x0ccapabilities\x18\x04 \x03(\tR\x0ccapabilities\x12\x1a\n\x08language\x18\x05 \x01('
    b'\tR\x08language\x12\x1f\n\x0bomit_params\x18\x06 \x01(\x08R\nomitParams\x12\x16\n\x06signed\x18\x07 \x01(\x08R\x06si'
    b'gned\x12<\n\x0clast_sent_at\x18\x08 \x01(\x0b2\x1a.google.protobuf.TimestampR\nlastSent'
    b'At\x12\x1a\n\x08failures\x18\t \x01(\rR\x08failures\x12\x1d\n\nlast_error\x18\n \x01(\tR\tlastError"\xd2\x01'
    b'\n\x11SetChannelRequest\x12\x14\n\x04name\x18\x01 \x01(\tB\x00R\x04name\x12\x14\n\x04kind\x18\x02 \x01(\tB\x00R\x04kind\x12'
    b'\x12\n\x03url\x18\x03 \x01(\tB\x00R\x03url\x12\x18\n\x06secret\x18\x04 \x01(\tB\x00R\x06secret\x12$\n\x0ccapabilities\x18\x05 '
    b'\x03(\tB\x00R\x0ccapabilities\x12\x1c\n\x08language\x18\x06 \x01(\tB\x00R\x08language\x12\x1f\n\x0bomit_params'
    b'\x18\x07 \x01(\x08R\nomitParams"\x96\x01\n\x12SetChannelResponse\x12+\n\x07channel\x18\x01 \x01(\x0b2\x11.rea'
    b'ch.v1.ChannelR\x07channel\x12\x16\n\x06secret\x18\x02 \x01(\tR\x06secret\x12\x1f\n\x0bconsole_url\x18\x03 '
    b'\x01(\tR\nconsoleUrl\x12\x1a\n\x08warnings\x18\x04 \x03(\tR\x08warnings"\x15\n\x13ListChannelsReque'
    b'st"E\n\x14ListChannelsResponse\x12-\n\x08channels\x18\x01 \x03(\x0b2\x11.reach.v1.ChannelR'
    b'\x08channels"*\n\x12TestChannelRequest\x12\x14\n\x04name\x18\x01 \x01(\tB\x00R\x04name"+\n\x13TestCha'
    b'nnelResponse\x12\x14\n\x05error\x18\x01 \x01(\tR\x05error",\n\x14RemoveChannelRequest\x12\x14\n\x04na'
    b'me\x18\x01 \x01(\tB\x00R\x04name"\x17\n\x15RemoveChannelResponse2\xc6\x02\n\x0eChannelService\x12G\n\n'
    b'SetChannel\x12\x1b.reach.v1.SetChannelRequest\x1a\x1c.reach.v1.SetChannelRes'
    b'ponse\x12M\n\x0cListChannels\x12\x1d.reach.v1.ListChannelsRequest\x1a\x1e.reach.v1.'
    b'ListChannelsResponse\x12J\n\x0bTestChannel\x12\x1c.reach.v1.TestChannelReques'
    b't\x1a\x1d.reach.v1.TestChannelResponse\x12P\n\rRemoveChannel\x12\x1e.reach.v1.Rem'
    b'oveChannelRequest\x1a\x1f.reach.v1.RemoveChannelResponseb\x06proto3'
)
