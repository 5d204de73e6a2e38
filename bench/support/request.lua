-- Drives wrk: each "@ID@" in the body or the headers becomes an id of its own, and an answer counts only if it holds
-- the expected text. With a `collect` path, each accepted request is followed by a wait for its receipt.
local threads = {}
function setup(thread) table.insert(threads, thread) end

function init(args)
  body, expected, prefix, collect = args[1], args[2], args[3], args[4]
  sent, good, bad, accepted = 0, 0, 0, {}
  template = wrk.format("POST", nil, nil, (body:gsub("@ID@", string.rep("@", 24))))
  template = template:gsub("@ID@", string.rep("@", 24))
end

function request()
  local id = table.remove(accepted)
  if id then return wrk.format("GET", (collect:gsub("@ID@", id))) end
  sent = sent + 1
  -- Scattered, as ids from real clients are.
  return (template:gsub(string.rep("@", 24), string.format("%08x%s%08x", math.random(0, 2^31 - 1), prefix, sent)))
end

function response(status, headers, text)
  if collect and status == 202 then table.insert(accepted, text:match('"request_id":"(%x+)"'))
  elseif status == 200 and text:find(expected, 1, true) then good = good + 1
  else bad = bad + 1 end
end

function done(summary, latency)
  local failures = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  io.write(string.format('{"perSecond":%f,"p50Ms":%f,"p99Ms":%f,"errors":%d}\n',
    threads[1]:get("good") / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    threads[1]:get("bad") + failures))
end
