-- Renders, wraps, indexes and stores generated prose: the string, utf8 and io libraries.

math.randomseed(4)
local syllables = { "ka", "lo", "mi", "ter", "son", "é", "ü", "ra", "ble", "qu", "in", "st" }
local function word()
  local text = ""
  for _ = 1, math.random(4) do text = text .. syllables[math.random(#syllables)] end
  return text
end

local lines = {}
for index = 1, 2500 do
  local words = {}
  for at = 1, math.random(4, 18) do
    local style = math.random(20)
    words[at] = style == 1 and "*" .. word() .. "*" or style == 2 and ("[%s](/%d)"):format(word(), at) or word()
  end
  lines[index] = (index % 15 == 1 and "## " or "") .. table.concat(words, " ") .. "."
end

local function html(line)
  line = line:gsub("%*(.-)%*", "<em>%1</em>"):gsub("(%b[])%((.-)%)", function(label, target)
    return '<a href="' .. target .. '">' .. label:sub(2, -2) .. "</a>"
  end)
  local level, title = line:match("^(#+)%s+(.*)$")
  if level then return ("<h%d>%s</h%d>"):format(#level, title:upper(), #level) end
  return "<p>" .. line .. "</p>"
end

local function wrap(line, width)
  local rows, row = {}, ""
  for piece in line:gmatch("%S+") do
    if utf8.len(row) + utf8.len(piece) >= width then
      rows[#rows + 1], row = row .. (" "):rep(width - utf8.len(row)), piece
    else
      row = row .. " " .. piece
    end
  end
  return #rows + 1
end

local file = assert(io.open("page.html", "wb"))
local rows, counts, accents = 0, {}, 0
for _, line in ipairs(lines) do
  file:write(html(line), "\n")
  rows = rows + wrap(line, 40)
  for piece in line:lower():gmatch("[%a\128-\255]+") do counts[piece] = (counts[piece] or 0) + 1 end
  for _, code in utf8.codes(line) do
    if code > 127 then accents = accents + 1 end
  end
end
file:close()

local ranking = {}
for piece, count in pairs(counts) do ranking[#ranking + 1] = { word = piece, count = count } end
table.sort(ranking, function(a, b) return a.count > b.count or a.count == b.count and a.word < b.word end)

local links, packed = 0, 0
for line in io.lines("page.html") do
  if line:find("<a ", 1, true) then links = links + 1 end
  local shifted = {}
  for at = 1, math.min(#line, 40) do shifted[at] = string.char((line:byte(at) + 13) % 256) end
  local _, text = string.unpack("<I4s2", string.pack("<I4s2", #line, table.concat(shifted):reverse()))
  packed = packed + #text + #("%6.2f"):format(#line / 3)
end
os.remove("page.html")
print(rows, #ranking, ranking[1].word, accents, links, packed)
