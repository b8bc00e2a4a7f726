-- Traces rays through a scene of mirrored spheres and counts the bright pixels.

local function vector(x, y, z) return { x = x, y = y, z = z } end
local function dot(a, b) return a.x * b.x + a.y * b.y + a.z * b.z end
local function along(from, direction, distance)
  return vector(from.x + direction.x * distance, from.y + direction.y * distance, from.z + direction.z * distance)
end
local function unit(v)
  local length = math.sqrt(dot(v, v))
  return vector(v.x / length, v.y / length, v.z / length)
end

local Sphere = {}
Sphere.__index = Sphere
function Sphere:hit(origin, direction)
  local offset = along(self.centre, origin, -1)
  local middle = dot(offset, direction)
  local square = self.radius * self.radius - dot(offset, offset) + middle * middle
  if square < 0 then return nil end
  local distance = middle - math.sqrt(square)
  return distance > 1e-6 and distance or nil
end

local scene = { setmetatable({ centre = vector(0, -1001, 5), radius = 1000, mirror = 0.2 }, Sphere) }
for index = 1, 7 do
  scene[#scene + 1] =
    setmetatable({ centre = vector(index * 1.1 - 4.4, index % 2 * 0.7 - 0.4, 5 + index % 3), radius = 0.6, mirror = 0.5 }, Sphere)
end
local sun = unit(vector(-1, 2, -1.5))

local function nearest(origin, direction)
  local best, found = math.huge, nil
  for _, sphere in ipairs(scene) do
    local distance = sphere:hit(origin, direction)
    if distance and distance < best then best, found = distance, sphere end
  end
  return found, best
end

local function trace(origin, direction, depth)
  local sphere, distance = nearest(origin, direction)
  if not sphere then return 0.3 end
  local place = along(origin, direction, distance)
  local normal = unit(along(place, sphere.centre, -1))
  local light = nearest(place, sun) and 0 or math.max(0, dot(normal, sun))
  if depth == 0 then return light end
  local bounce = along(direction, normal, -2 * dot(direction, normal))
  return light * (1 - sphere.mirror) + trace(place, bounce, depth - 1) * sphere.mirror
end

local size, bright = 110, 0
for row = 1, size do
  for column = 1, size do
    local ray = unit(vector(column / size - 0.5, 0.5 - row / size, 0.8))
    if trace(vector(0, 0, 0), ray, 3) > 0.5 then bright = bright + 1 end
  end
end
print(bright)
