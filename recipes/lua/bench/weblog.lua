-- Parses a web server's access log and summarises it by route, as a gateway script would.

math.randomseed(14)
local routes = { "/api/users/%d", "/api/orders/%d/items", "/static/app-%d.js", "/search?q=a%%20b&page=%d&sort=new" }
local methods, statuses = { "GET", "GET", "GET", "POST", "PUT" }, { 200, 200, 200, 200, 304, 404, 500 }
local log = {}
for index = 1, 20000 do
  log[index] = string.format('192.0.2.%d [%02d:%02d:%02d] "%s %s HTTP/1.1" %d %d', math.random(250),
    index // 3600, index // 60 % 60, index % 60, methods[math.random(#methods)],
    routes[math.random(#routes)]:format(math.random(500)), statuses[math.random(#statuses)], math.random(90000))
end

local function query(text)
  local fields = {}
  for key, value in text:gmatch("([^&=]+)=([^&]*)") do
    fields[key] = value:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  end
  return fields
end

local summary, pages = {}, 0
for _, line in ipairs(log) do
  local client, method, target, status, size = line:match('^(%S+) %[[%d:]+%] "(%u+) (%S+) [^"]+" (%d+) (%d+)$')
  local path, rest = target:match("^([^?]*)%??(.*)")
  if rest ~= "" then pages = pages + tonumber(query(rest).page) end
  local route = method .. " " .. path:gsub("%d+", ":id")
  local entry = summary[route] or { route = route, sizes = {}, clients = {}, errors = 0 }
  summary[route], entry.clients[client] = entry, true
  table.insert(entry.sizes, tonumber(size))
  if tonumber(status) >= 400 then entry.errors = entry.errors + 1 end
end

local medians, errors = 0, 0
for _, entry in pairs(summary) do
  table.sort(entry.sizes)
  medians, errors = medians + entry.sizes[#entry.sizes // 2], errors + entry.errors
end
print(pages, medians, errors)
