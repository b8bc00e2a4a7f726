-- Simulates a warehouse by discrete events: classes, methods, metamethods,
-- coroutines and a priority queue.

local function class(parent)
  local new = setmetatable({}, { __index = parent })
  new.__index = new
  function new.new(...)
    local object = setmetatable({}, new)
    object:init(...)
    return object
  end
  return new
end

local Point = {}
Point.__index = Point
local function point(x, y) return setmetatable({ x = x, y = y }, Point) end
Point.__add = function(a, b) return point(a.x + b.x, a.y + b.y) end
Point.__sub = function(a, b) return point(a.x - b.x, a.y - b.y) end
function Point:length() return math.sqrt(self.x * self.x + self.y * self.y) end
function Point:scaled(by) return point(self.x * by, self.y * by) end

local Agenda = class()
function Agenda:init() self.items, self.size = {}, 0 end
function Agenda:push(item)
  local items, at = self.items, self.size + 1
  self.size = at
  while at > 1 and items[at // 2].time > item.time do
    items[at], at = items[at // 2], at // 2
  end
  items[at] = item
end
function Agenda:pop()
  local items = self.items
  local top, last, at = items[1], items[self.size], 1
  items[self.size], self.size = nil, self.size - 1
  while at * 2 <= self.size do
    local child = at * 2
    if child < self.size and items[child + 1].time < items[child].time then child = child + 1 end
    if last.time <= items[child].time then break end
    items[at], at = items[child], child
  end
  if self.size > 0 then items[at] = last end
  return top
end

local Worker = class()
function Worker:init(speed)
  self.place, self.speed, self.delivered, self.load = point(0.0, 0.0), speed, 0, {}
end
function Worker:wait(time) coroutine.yield(time) end
function Worker:travel(goal)
  local step = (goal - self.place):scaled(0.25)
  for _ = 1, 4 do self.place = self.place + step end
  self:wait(step:length() * 4 / self.speed)
end
function Worker:work()
  while true do
    self:travel(point(math.random() * 80, math.random() * 40))
    table.insert(self.load, math.random(20))
    if #self.load >= self:capacity() then
      self:travel(point(0.0, 0.0))
      while #self.load > 0 do self.delivered = self.delivered + table.remove(self.load) end
    end
  end
end
function Worker:capacity() return 3 end

local Forklift = class(Worker)
function Forklift:capacity() return 8 end

math.randomseed(2)
local agenda, workers = Agenda.new(), {}
for index = 1, 60 do
  local worker = (index % 4 == 0 and Forklift or Worker).new(1 + index % 5)
  workers[index] = worker
  agenda:push({ time = index / 7, resume = coroutine.wrap(function() worker:work() end) })
end
for _ = 1, 50000 do
  local event = agenda:pop()
  agenda:push({ time = event.time + event.resume(), resume = event.resume })
end
local busy = 0
for _, worker in ipairs(workers) do
  if worker.delivered > 0 then busy = busy + 1 end
end
print(busy)
