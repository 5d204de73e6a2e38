// What English and Chinese call the things that one does to a record. Models place "import orders" beside "export
// orders", so these few distinctions are spelt out. Each list is a pattern; English verbs are in their plain form.

export const ACTIONS = {
  create: {
    english: "create|add|place|book|reserve|register|schedule|submit|insert|issue|set up|sign up",
    chinese: "创建|新建|新增|添加|增加|追加|预订|预定|预约|注册|提交|开通",
  },
  cancel: {
    english:
      "cancel|delete|remove|erase|stop|abort|revoke|void|withdraw|retract|terminate|unsubscribe|disable|clear|undo|reverse|revert|roll back|call off|take back|turn off",
    chinese: "取消|撤销|撤回|撤掉|撤单|删除|删掉|删了|移除|去掉|清除|清空|作废|停止|停掉|终止|中止|退订|注销|关闭|关掉",
  },
  restore: {
    english: "restore|reinstate|recover|reactivate|reopen|resume|uncancel|undelete|bring back",
    chinese: "恢复|还原|找回",
  },
  change: {
    english:
      "change|modify|edit|update|amend|alter|adjust|rename|reschedule|postpone|replace|switch|reset|set(?! (?:it )?up)|move",
    chinese: "修改|更改|变更|更换|调整|编辑|设置|设为|推迟|改(?![进善革天])|(?<![兑转])换(?=[个成一到])",
  },
  import: { english: "import|upload", chinese: "导入|上传|录入" },
  export: { english: "export|download", chinese: "导出|下载" },
  send: { english: "send|email|mail|notify|forward", chinese: "发送|群发|通知|[发写](?=.{0,6}(?:邮件|信|消息))" },
  pay: { english: "pay|charge", chinese: "支付|付款|扣款" },
  refund: { english: "refund|reimburse", chinese: "退款|退钱|退费" },
  read: {
    english:
      "get(?! (?:me|us|an?|my|rid)\\b)|show|list|find|search|check|view|see|look ?up|fetch|retrieve|query|track|read|display",
    chinese: "查询|查看|查找|搜索|获取|显示(?![器屏])|列出|看看|看一?下|(?<![检审调])查",
  },
} as const;

export type Action = keyof typeof ACTIONS;

/** What stands between the start of a clause and the verb of a request. */
export const OPENING = {
  english:
    "please|kindly|just|now|also|so|hi|hey|ok|(?:can|could|would|will|may) (?:you|i|we)|(?:i|we)(?:'d| would) like|(?:i|we) (?:want|need|have|wish)|how (?:do|can) (?:i|we)|is it possible|is there an?y? way|help(?: me| us)?|let's|(?:don't|do not) forget|remember|you|to",
  chinese:
    "请|麻烦你?|[帮给替为][我忙]们?|我们?|你|想|需?要|能不能|能否|可不可以|可以|能|怎么|如何|别忘了|记得|再|先|批量|重新|直接|申请|办理|发起|马上|赶紧|[把将给从对][^把将给从对]{1,14}?",
};

/** What tells someone not to do a thing. "Haven't", "can't" and 没 report a fact instead, and are not here. */
export const PROHIBITION = {
  english:
    "don'?t|do not|never|no need|no longer|not to|rather not|(?:must|should|need)(?:n'?t| not)|(?:didn'?t|did not)(?= (?:ask|want|mean))|hold off|refrain from|stop(?= \\w+ing\\b)",
  chinese:
    "不要|不用|不必|不想|不需要?|不许|不准|不打算|[先暂]不|暂时不|无需|无须|没必要|没[让叫要想]|禁止|勿|甭|(?<![特分区识类级性告个差])别(?![的人处])",
};

/** After a prohibition these forbid nothing: "don't forget", "I don't know", 不要了. */
export const HARMLESS = {
  english: "forget|hesitate|worry|mind|know|think|understand|remember|see|have|get|got|receive|received|like|work",
  chinese: "[了啦吧忘]|担心|客气",
};

/** What may stand between a prohibition and the verb that it governs. */
export const BRIDGE = {
  english: "want(?:ed)?|need|wish|mean|ask(?:ed)?|have|to|you|ever|actually|really|be|on|for|an?|the|any|go ahead and",
  chinese: "再|去|你|急着|[帮给替]我|[把将给对][^了吧]{1,12}?",
};

/** A question about a thing, which no one means as an order to do it. */
export const QUESTION =
  /^(?:what(?! about)|why(?! not| don)|when (?:is|was|will|does|did)|where|who|how (?:long|does)|(?:has|was|were|did|does|is(?! it possible| there an?y? way)|are(?! you)) |should i )|为什么|为啥|是什么|有什么|多久|什么时候|是不是|了吗|了没|进度如何/;

/** A request for the terms on which a thing is done. */
export const TERMS = /(?<!\bmy (?:\w+ )?)\b(?:polic(?:y|ies)|terms and conditions)\b|政策|规定|规则|条款/;
