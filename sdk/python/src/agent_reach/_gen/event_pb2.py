# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load

load(
    globals(),
    b'\n\x14reach/v1/event.proto\x12\x08reach.v1\x1a\x1fgoogle/protobuf/timestamp.prot'
    b'o"\xd0\x01\n\x05Event\x12\x19\n\x08event_id\x18\x01 \x01(\tR\x07eventId\x12\x1e\n\ncapability\x18\x02 \x01(\tR\ncapa'
    b'bility\x12\x12\n\x04type\x18\x03 \x01(\tR\x04type\x12\x1b\n\tdata_json\x18\x04 \x01(\tR\x08dataJson\x12\x1c\n\tpubli'
    b'sher\x18\x05 \x01(\tR\tpublisher\x12=\n\x0cpublished_at\x18\x06 \x01(\x0b2\x1a.google.protobuf.Ti'
    b'mestampR\x0bpublishedAt"\x82\x01\n\x0ePublishRequest\x12 \n\ncapability\x18\x01 \x01(\tB\x00R\nc'
    b'apability\x12\x14\n\x04type\x18\x02 \x01(\tB\x00R\x04type\x12\x1b\n\tdata_json\x18\x03 \x01(\tR\x08dataJson\x12\x1b\n\x08'
    b'event_id\x18\x04 \x01(\tB\x00R\x07eventId"D\n\x0fPublishResponse\x12\x19\n\x08event_id\x18\x01 \x01(\tR\x07'
    b'eventId\x12\x16\n\x06cursor\x18\x02 \x01(\tR\x06cursor"N\n\x10SubscribeRequest\x12 \n\ncapabilit'
    b'y\x18\x01 \x01(\tB\x00R\ncapability\x12\x18\n\x06cursor\x18\x02 \x01(\tB\x00R\x06cursor"d\n\x11SubscribeResp'
    b'onse\x12\x16\n\x06cursor\x18\x01 \x01(\tR\x06cursor\x12%\n\x05event\x18\x02 \x01(\x0b2\x0f.reach.v1.EventR\x05ev'
    b'ent\x12\x10\n\x03gap\x18\x03 \x01(\x08R\x03gap"w\n\x0cSubscription\x12\x0e\n\x02id\x18\x01 \x01(\tR\x02id\x12\x14\n\x05agent\x18\x02'
    b' \x01(\tR\x05agent\x12\x1e\n\ncapability\x18\x03 \x01(\tR\ncapability\x12!\n\x0ccallback_url\x18\x04 \x01('
    b'\tR\x0bcallbackUrl"b\n\x19CreateSubscriptionRequest\x12 \n\ncapability\x18\x01 \x01(\tB'
    b'\x00R\ncapability\x12#\n\x0ccallback_url\x18\x02 \x01(\tB\x00R\x0bcallbackUrl"X\n\x1aCreateSubs'
    b'criptionResponse\x12:\n\x0csubscription\x18\x01 \x01(\x0b2\x16.reach.v1.SubscriptionR\x0c'
    b'subscription"\x1a\n\x18ListSubscriptionsRequest"Y\n\x19ListSubscriptionsRes'
    b'ponse\x12<\n\rsubscriptions\x18\x01 \x03(\x0b2\x16.reach.v1.SubscriptionR\rsubscripti'
    b'ons"-\n\x19DeleteSubscriptionRequest\x12\x10\n\x02id\x18\x01 \x01(\tB\x00R\x02id"\x1c\n\x1aDeleteSubs'
    b'criptionResponse2\xb6\x03\n\x0cEventService\x12>\n\x07Publish\x12\x18.reach.v1.PublishR'
    b'equest\x1a\x19.reach.v1.PublishResponse\x12F\n\tSubscribe\x12\x1a.reach.v1.Subscr'
    b'ibeRequest\x1a\x1b.reach.v1.SubscribeResponse0\x01\x12_\n\x12CreateSubscription\x12'
    b'#.reach.v1.CreateSubscriptionRequest\x1a$.reach.v1.CreateSubscripti'
    b'onResponse\x12\\\n\x11ListSubscriptions\x12".reach.v1.ListSubscriptionsRequ'
    b'est\x1a#.reach.v1.ListSubscriptionsResponse\x12_\n\x12DeleteSubscription\x12#'
    b'.reach.v1.DeleteSubscriptionRequest\x1a$.reach.v1.DeleteSubscriptio'
    b'nResponseb\x06proto3'
)
