// Model-written requests on unrelated topics. They show what a model's vectors of all requests have in common, which is
// subtracted so that similarities mean the same for every model and in both languages. If they change, the weights must
// be fitted again.

const list = (text: string): string[] => text.split("|").map((item) => item.trim());

export const ENGLISH = list(`
  How long should I boil an egg? | Teach my dog to sit | Who invented the telescope? |
  Find a plumber near my house | Write a toast for my sister's wedding | Why is the sky blue? |
  Plant tomatoes on the balcony | What are the rules of cricket? | My knee hurts when I run |
  Explain inflation to a child | Draw a picture of a lighthouse | Sell my old sofa |
  Compare these two insurance plans | Is it legal to sublet my flat? | Sharpen a kitchen knife |
  List the moons of Jupiter | Sign me up for a pottery class | Calculate the area of a circle |
  Remove a wine stain from the carpet | Give me the latest election results | Create a new user profile |
  Delete the old records | Show the current status of the system | Change the settings of my device |
  I would like some information about a company | Please analyse this data for me | Can you help me plan my week? |
  Start the engine of the tractor | How much does a horse weigh? | Stop the subscription to the magazine |
  Retrieve the details for the given identifier | I am looking for advice on my career`);

export const CHINESE = list(`
  鸡蛋要煮几分钟 | 怎么教小狗握手 | 望远镜是谁发明的 | 家里水管漏了找个师傅 | 写一段婚礼祝词 | 天为什么是蓝的 |
  阳台上能种番茄吗 | 围棋的规则是什么 | 跑步以后膝盖疼 | 给孩子讲讲什么是通货膨胀 | 画一座灯塔 | 把旧沙发卖掉 |
  比较一下这两份保险 | 转租房子合法吗 | 菜刀钝了怎么磨 | 木星有多少颗卫星 | 给我报个陶艺班 | 算一下圆的面积 |
  地毯上的污渍怎么洗 | 最近有什么国际大事 | 新建一个用户档案 | 删除过期的记录 | 显示系统当前的状态 |
  修改设备的设置 | 我想了解一家公司的情况 | 请帮我分析这些数据 | 帮我规划下周的事情 | 发动拖拉机 | 一匹马有多重 |
  杂志不想续订了 | 按编号获取详细信息 | 想听听职业发展的建议`);

/** Requests that say too little to act on. */
export const VAGUE = list(`
  do it | take care of this | can you help me with that | check this | have a look | send it over |
  get me that thing | update it | what about the other one | go ahead | hi, how are you | okay, thank you |
  帮我弄一下 | 处理下这个 | 看一看 | 查一下 | 发给我 | 那个东西呢 | 改一下 | 继续吧 | 你在吗 | 好的，多谢 |
  这个怎么办 | 帮个忙`);
