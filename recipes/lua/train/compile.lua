-- Compiles, dumps and reloads the files named as arguments: lexer, parser and code generator.

local bytes = 0
for _, path in ipairs(arg) do
  local file <close> = assert(io.open(path, "rb"))
  local source = file:read("a")
  for round = 1, 40 do
    local dump = string.dump(assert(load(source, "=source")), round % 2 == 0)
    assert(load(dump, "=dump", "b"))
    bytes = bytes + #dump
  end
end
print(#arg, bytes > 0)
