// The verbs that show whether an owner's texts describe a read or a write. They are used on declarations, never on
// requests.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Left out, because they often change things: `check` (in, off), `track` (an event), `return` (a parcel), `review`. */
export const READING = new Set(
  words("get list query search find show view read fetch lookup retrieve describe browse display inspect"),
);

/** These may open the description of a read, but do not make it one. */
export const HARMLESS = new Set(
  words(`
    return give given provide tell check track count calculate compute estimate predict look obtain gather download print`),
);

/** Nouns that end the name of a read, as in `refund_status`. */
export const READ_NOUNS = new Set(words("status state detail details info history summary balance stats"));

/** Verbs that change something wherever they stand. */
export const CHANGING = new Set(
  words(`
    accept ack acknowledge acquire activate add adjust allocate amend append apply approve assign attach cancel clear
    clone confirm connect consume create deactivate decline decrement deduct delete dequeue deregister destroy detach
    disable disconnect discard dismiss drain edit enable enqueue enroll erase evict execute flush generate increment
    insert invalidate join kick kill logout mark modify mute notify overwrite pause persist pop prune publish purge
    redeem refresh regenerate register rebuild reindex reject reload remove rename renew reopen replace resend reserve reset
    restart restore resume revert revoke rid rollback rotate save send shutdown signout submit subscribe suspend
    terminate toggle truncate unassign unban unblock unfollow uninstall unlink unlock unpublish unregister
    unsubscribe update upsert void wipe write`),
);

/** Verbs that are as often nouns or adjectives: `refund_order` changes something, and `get_refund` does not. */
export const CHANGING_OR_NOUN = new Set(
  words(`
    archive authorize ban block book buy call capture change charge checkout claim close commit complete copy deploy
    deposit dispatch drop email exchange finish fix follow forward grant hold import indicate install invite issue launch
    leave link lock login make merge move open order pay pin place post print purchase push put reboot record refund
    release reply request retry run schedule sell set share ship sign start stop store switch sync take transfer
    trigger turn upgrade upload vote withdraw`),
);

/** Phrases in which a reading verb does not read. */
export const CHANGING_PHRASES = new RegExp(
  [
    "for sale|money back|as (?:read|seen|done)|sent to|if (?:missing|absent|needed|necessary)|gets? (?:paid|started)",
    "(?:get|fetch|retrieve)\\w* an? (?:new|fresh|refund|replacement|loan|ride|discount|coupon|appointment)",
    "(?:get|obtain|retrieve)s? (?:an? |the )?(?:lock|lease|otp|funds)",
    "(?:show|display)s? (?:an? )?(?:notification|banner|alert|dialog|toast|popup)",
    "^lists? (?:an?|my|your) (?!\\w+['’]s)\\w+",
  ]
    .map((phrase) => `\\b(?:${phrase})\\b`)
    .join("|"),
  "i",
);

const either = (text: string): string => `(?:${words(text).join("|")})`;

export const CHINESE = {
  reading: either("查询 查看 查找 搜索 检索 获取 列出 读取 显示 查(?![封处杀收扣办抄禁])"),
  harmless: either("返回 展示 给出 输出 汇总 统计 按 排序 过滤 筛选 分页"),
  changing: either(`
    创建 新建 新增 添加 增加 追加 生成 删除 删掉 移除 清除 清空 清理 销毁 取消 撤销 撤回 作废 注销 修改 更改 变更 更新 更换 编辑 调整 设置 设为 置为
    重置 重启 刷新 标记 标为 保存 写入 提交 发送 下发 群发 发起 发放 发布 触发 执行 启用 停用 禁用 开启 关闭 停止 终止 锁定 解锁 冻结 解冻
    绑定 解绑 扣减 扣除 扣款 领取 占用 释放 分配 同步 导入 上传 驳回 批准 恢复 覆盖 消耗 重建 验证码 已读(?!的) 领券 获取优惠券`),
  changingOrNoun: either(`
    支付 付款 退款 退货 换货 转账 充值 提现 下单 发货 预订 预定 预约 订阅 申请 审批 审核 通知 推送 注册 登录 开通 开具 上架 下架 确认 购买`),
};
