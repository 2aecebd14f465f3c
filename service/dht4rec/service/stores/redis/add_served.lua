-- Adds to some users' served lists. KEYS: each user's history and lists. ARGV: the lifetime in ms, how many to keep,
-- and then for each user: 1 if a history must exist, the number of lists, and the lists.
local life, keep, at = tonumber(ARGV[1]), tonumber(ARGV[2]), 3
for history = 1, #KEYS, 2 do
  local lists, left, last = KEYS[history + 1], redis.call('PTTL', KEYS[history]), at + 1 + ARGV[at + 1]
  if left ~= -2 or ARGV[at] ~= '1' then
    if redis.call('RPUSH', lists, unpack(ARGV, at + 2, last)) > keep then
      redis.call('LTRIM', lists, '-' .. ARGV[2], '-1')
    end
    redis.call('PEXPIRE', lists, left >= 0 and left < life and left or ARGV[1])
  end
  at = last + 1
end
