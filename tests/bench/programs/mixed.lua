-- Calls, tables, strings and sorting.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function count(node) return node[1] and 1 + count(node[1]) + count(node[2]) or 1 end

for round = 1, tonumber(arg[1]) do
  local words = {}
  for i = 1, 15000 do words[i] = string.format("%x", (i * 7919 + round) % 65521) end
  table.sort(words)
  print(fib(28), count(tree(15)), #table.concat(words, " "):gsub("a%d", "<%0>"))
end
