-- Deletes a user unless their history has changed since it was read. Returns 1 if they are gone.
-- KEYS: the history, the served list. ARGV: the history as it was read.
local stored = redis.call('GET', KEYS[1])
if stored and stored ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1], KEYS[2])
return 1
