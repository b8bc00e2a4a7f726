-- Trees, caches, sets and sorting: hashing, allocation and both garbage collectors.

local function height(node) return node and node.height or 0 end
local function measured(node)
  local left, right = height(node.left), height(node.right)
  node.height = (left > right and left or right) + 1
  return node
end
local function rotate(node, up, down)
  local top = node[up]
  node[up] = top[down]
  top[down] = measured(node)
  return measured(top)
end
local function insert(node, key)
  if not node then return { key = key, height = 1 } end
  if key == node.key then return node end
  local near, far = "left", "right"
  if key > node.key then near, far = far, near end
  node[near] = insert(node[near], key)
  if height(node[near]) - height(node[far]) < 2 then return measured(node) end
  if height(node[near][far]) > height(node[near][near]) then node[near] = rotate(node[near], far, near) end
  return rotate(node, near, far)
end

local function cache(room)
  local entries, size, ring = {}, 0, {}
  ring.before, ring.after = ring, ring
  local function unlink(entry) entry.before.after, entry.after.before = entry.after, entry.before end
  return function(key)
    local hit = entries[key]
    local entry = hit or { key = key }
    if hit then
      unlink(entry)
    elseif size == room then
      entries[ring.before.key] = nil
      unlink(ring.before)
    else
      size = size + 1
    end
    entries[key], entry.before, entry.after = entry, ring, ring.after
    ring.after.before, ring.after = entry, entry
    return hit ~= nil
  end
end

local function merge_sort(list)
  if #list < 2 then return list end
  local middle = #list // 2
  local a, b = merge_sort(table.move(list, 1, middle, 1, {})), merge_sort(table.move(list, middle + 1, #list, 1, {}))
  local i, j = 1, 1
  for at = 1, #list do
    if b[j] == nil or a[i] ~= nil and a[i] <= b[j] then
      list[at], i = a[i], i + 1
    else
      list[at], j = b[j], j + 1
    end
  end
  return list
end

math.randomseed(6)
for _, mode in ipairs({ "incremental", "generational" }) do
  collectgarbage(mode)
  local tree, numbers, sparse, distinct, hits = nil, {}, {}, 0, 0
  local lookup, labels = cache(500), setmetatable({}, { __mode = "k" })
  for index = 1, 8000 do
    local number = math.random(1000000)
    tree, numbers[index], sparse[number] = insert(tree, number), number, index
    labels[{}] = index
    for _ = 1, 3 do
      if lookup("user:" .. math.random(900)) then hits = hits + 1 end
    end
  end
  for _ in pairs(sparse) do distinct = distinct + 1 end
  local sorted = merge_sort({ table.unpack(numbers) })
  table.sort(numbers)
  assert(sorted[4000] == numbers[4000])
  print(mode, tree.height, distinct, hits, sorted[4000])
end
