# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load

load(
    globals(),
    b'\n\x14reach/v1/event.proto\x12\x08reach.v1\x1a\x1fgoogle/protobuf/timestamp.prot'
    b'o"\xd0\x01\n\x05Event\x12\x19\n\x08event_id\x18\x01 \x01(\tR\x07eventId\x12\x1e\n\ncapability\x18\x02 \x01(\tR\ncapa'
    b'bility\x12\x12\n\x04type\x18\x03 \x01(\tR\x04type\x12\x1b\n\tdata_json\x18\x04 \x01(\tR\x08dataJson\x12\x1c\n\tpubli'
    b'sher\x18\x05 \x01(\tR\tpublisher\x12=\n\x0cpublished_at\x18\x06 \x01(\x0b2\x1a.google.protobuf.Ti'
    b'mestampR\x0bpublishedAt"\xc6\x01\n\x0ePublishRequest\x12 \n\ncapability\x18\x01 \x01(\tB\x00R\nc'
    b'apability\x12\x14\n\x04type\x18\x02 \x01(\tB\x00R\x04type\x12\x1b\n\tdata_json\x18\x03 \x01(\tR\x08dataJson\x12\x1b\n\x08'
    b'event_id\x18\x04 \x01(\tB\x00R\x07eventId\x12\x1a\n\x07subject\x18\x05 \x01(\tB\x00R\x07subject\x12&\n\x0eparent_'
    b'call_id\x18\x06 \x01(\tB\x00R\x0cparentCallId"D\n\x0fPublishResponse\x12\x19\n\x08event_id\x18\x01 \x01'
    b'(\tR\x07eventId\x12\x16\n\x06cursor\x18\x02 \x01(\tR\x06cursor"N\n\x10SubscribeRequest\x12 \n\ncapab'
    b'ility\x18\x01 \x01(\tB\x00R\ncapability\x12\x18\n\x06cursor\x18\x02 \x01(\tB\x00R\x06cursor"d\n\x11Subscribe'
    b'Response\x12\x16\n\x06cursor\x18\x01 \x01(\tR\x06cursor\x12%\n\x05event\x18\x02 \x01(\x0b2\x0f.reach.v1.Event'
    b'R\x05event\x12\x10\n\x03gap\x18\x03 \x01(\x08R\x03gap"w\n\x0cSubscription\x12\x0e\n\x02id\x18\x01 \x01(\tR\x02id\x12\x14\n\x05age'
    b'nt\x18\x02 \x01(\tR\x05agent\x12\x1e\n\ncapability\x18\x03 \x01(\tR\ncapability\x12!\n\x0ccallback_url\x18'
    b'\x04 \x01(\tR\x0bcallbackUrl"b\n\x19CreateSubscriptionRequest\x12 \n\ncapability\x18\x01 '
    b'\x01(\tB\x00R\ncapability\x12#\n\x0ccallback_url\x18\x02 \x01(\tB\x00R\x0bcallbackUrl"X\n\x1aCreate'
    b'SubscriptionResponse\x12:\n\x0csubscription\x18\x01 \x01(\x0b2\x16.reach.v1.Subscripti'
    b'onR\x0csubscription"\x1a\n\x18ListSubscriptionsRequest"Y\n\x19ListSubscription'
    b'sResponse\x12<\n\rsubscriptions\x18\x01 \x03(\x0b2\x16.reach.v1.SubscriptionR\rsubscr'
    b'iptions"-\n\x19DeleteSubscriptionRequest\x12\x10\n\x02id\x18\x01 \x01(\tB\x00R\x02id"\x1c\n\x1aDelete'
    b'SubscriptionResponse2\xb6\x03\n\x0cEventService\x12>\n\x07Publish\x12\x18.reach.v1.Publ'
    b'ishRequest\x1a\x19.reach.v1.PublishResponse\x12F\n\tSubscribe\x12\x1a.reach.v1.Su'
    b'bscribeRequest\x1a\x1b.reach.v1.SubscribeResponse0\x01\x12_\n\x12CreateSubscript'
    b'ion\x12#.reach.v1.CreateSubscriptionRequest\x1a$.reach.v1.CreateSubscr'
    b'iptionResponse\x12\\\n\x11ListSubscriptions\x12".reach.v1.ListSubscriptions'
    b'Request\x1a#.reach.v1.ListSubscriptionsResponse\x12_\n\x12DeleteSubscripti'
    b'on\x12#.reach.v1.DeleteSubscriptionRequest\x1a$.reach.v1.DeleteSubscri'
    b'ptionResponseb\x06proto3'
)
