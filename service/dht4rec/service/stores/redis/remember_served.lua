-- Keeps a served list only beside a history, and no longer than that history.
-- KEYS: the history, the served list. ARGV: the list, its lifetime in ms.
local history_left = redis.call('PTTL', KEYS[1])
if history_left == -1 then
  redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
elseif history_left > 0 then
  redis.call('SET', KEYS[2], ARGV[1], 'PX', math.min(history_left, tonumber(ARGV[2])))
end
