-- Finds cheapest routes and connected regions on a map with walls and tolls.

math.randomseed(12)
local width, towns = 110, {}
for id = 1, width * width do towns[id] = { id = id, roads = {} } end
local function connect(a, b)
  if math.random(10) <= 2 then return end
  local toll = math.random(9)
  table.insert(a.roads, { to = b, toll = toll })
  table.insert(b.roads, { to = a, toll = toll })
end
for id, town in ipairs(towns) do
  if id % width ~= 0 then connect(town, towns[id + 1]) end
  if towns[id + width] then connect(town, towns[id + width]) end
end

-- Tolls are small integers, so a bucket per cost serves as the queue.
local function farthest(start)
  local costs, buckets, cost, limit, worst = { [start] = 0 }, { [0] = { start } }, 0, 0, 0
  while cost <= limit do
    for _, town in ipairs(buckets[cost] or {}) do
      if costs[town] == cost then
        worst = cost
        for _, road in ipairs(town.roads) do
          local total, known = cost + road.toll, costs[road.to]
          if not known or total < known then
            local bucket = buckets[total] or {}
            costs[road.to], buckets[total], bucket[#bucket + 1] = total, bucket, road.to
            if total > limit then limit = total end
          end
        end
      end
    end
    buckets[cost], cost = nil, cost + 1
  end
  return worst
end

local function regions(highest_toll)
  local leader, count = {}, #towns
  local function find(id)
    while leader[id] do
      local above = leader[id]
      leader[id] = leader[above] or above
      id = above
    end
    return id
  end
  for _, town in ipairs(towns) do
    for _, road in ipairs(town.roads) do
      if road.toll <= highest_toll then
        local a, b = find(town.id), find(road.to.id)
        if a ~= b then leader[a], count = b, count - 1 end
      end
    end
  end
  return count
end

local total = 0
for trip = 1, 6 do total = total + farthest(towns[trip * 1777]) end
print(total, regions(3), regions(6), regions(9))
