-- Solves sudokus by backtracking, always filling the cell with the fewest choices.

local function solve(puzzle)
  local cells, rows, columns, boxes, guesses = {}, {}, {}, {}, 0
  for group = 1, 9 do rows[group], columns[group], boxes[group] = {}, {}, {} end
  local function mark(cell, digit, used)
    cell.row[digit], cell.column[digit], cell.box[digit] = used, used, used
    cell.digit = used and digit or 0
  end
  for index = 0, 80 do
    local row, column = index // 9, index % 9
    local cell = { row = rows[row + 1], column = columns[column + 1], box = boxes[row // 3 * 3 + column // 3 + 1], digit = 0 }
    cells[index + 1] = cell
    local given = tonumber(puzzle:sub(index + 1, index + 1))
    if given then mark(cell, given, true) end
  end
  local function allowed(cell, digit) return not (cell.row[digit] or cell.column[digit] or cell.box[digit]) end
  local function search()
    local best, fewest = nil, 10
    for index = 1, 81 do
      local cell = cells[index]
      if cell.digit == 0 then
        local choices = 0
        for digit = 1, 9 do
          if allowed(cell, digit) then choices = choices + 1 end
        end
        if choices < fewest then best, fewest = cell, choices end
      end
    end
    if not best then return true end
    for digit = 1, 9 do
      if allowed(best, digit) then
        guesses = guesses + 1
        mark(best, digit, true)
        if search() then return true end
        mark(best, digit, false)
      end
    end
    return false
  end
  assert(search())
  return guesses
end

-- Each puzzle is a shuffled, complete grid with most of its digits rubbed out.
math.randomseed(11)
local guesses = 0
for _ = 1, 25 do
  local digits, puzzle = { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, {}
  for index = 9, 2, -1 do
    local other = math.random(index)
    digits[index], digits[other] = digits[other], digits[index]
  end
  for index = 0, 80 do
    local row = index // 9
    puzzle[index + 1] = math.random(100) <= 30 and digits[(row * 3 + row // 3 + index) % 9 + 1] or "."
  end
  guesses = guesses + solve(table.concat(puzzle))
end
print(guesses)
