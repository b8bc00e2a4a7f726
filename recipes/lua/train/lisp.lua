-- Runs programs in a small Lisp that compiles to closures: calls, upvalues,
-- varargs, tail calls and errors.

local function read(next_token, token)
  token = token or next_token()
  if token ~= "(" then return tonumber(token) or token end
  local list = {}
  for inner in next_token do
    if inner == ")" then return list end
    list[#list + 1] = read(next_token, inner)
  end
end

local globals = {
  ["+"] = function(...)
    local sum = 0
    for index = 1, select("#", ...) do sum = sum + select(index, ...) end
    return sum
  end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["<"] = function(a, b) return a < b end,
  ["="] = function(a, b) return a == b end,
  cons = function(head, tail) return { head, tail } end,
  car = function(pair) return pair[1] end,
  cdr = function(pair) return pair[2] end,
  fail = function(code) error({ code = code }) end,
  try = function(body)
    local ok, result = pcall(body)
    return ok and result or result.code
  end,
  empty = false,
}

local function compile(form)
  if type(form) == "number" then
    return function() return form end
  elseif type(form) == "string" then
    return function(scope)
      while scope do
        local value = scope.names[form]
        if value ~= nil then return value end
        scope = scope.outer
      end
      return globals[form]
    end
  elseif form[1] == "if" then
    local test, yes, no = compile(form[2]), compile(form[3]), compile(form[4])
    return function(scope)
      if test(scope) then return yes(scope) end
      return no(scope)
    end
  elseif form[1] == "fn" then
    local parameters, body = form[2], compile(form[3])
    return function(scope)
      return function(...)
        local names, values = {}, { ... }
        for index = 1, #parameters do names[parameters[index]] = values[index] end
        return body({ names = names, outer = scope })
      end
    end
  elseif form[1] == "def" then
    return function(scope) globals[form[2]] = compile(form[3])(scope) end
  end
  local parts = {}
  for index, part in ipairs(form) do parts[index] = compile(part) end
  local callee, first, second = table.unpack(parts)
  if #parts == 3 then
    return function(scope) return callee(scope)(first(scope), second(scope)) end
  end
  return function(scope)
    local arguments = {}
    for index = 2, #parts do arguments[index - 1] = parts[index](scope) end
    return callee(scope)(table.unpack(arguments))
  end
end

local program = [[
(def fib (fn (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))))
(def range (fn (n list) (if (= n 0) list (range (- n 1) (cons n list)))))
(def map (fn (f list) (if list (cons (f (car list)) (map f (cdr list))) empty)))
(def sum (fn (list total) (if list (sum (cdr list) (+ total (car list))) total)))
(fib 21)
(sum (map (fn (n) (sum (map (fn (m) (* n m)) (range 80 empty)) 0)) (range 80 empty)) 0)
(sum (map (fn (n) (try (fn () (if (< n 500) (fail n) n)))) (range 2000 empty)) 0)
]]
for line in program:gmatch("[^\n]+") do
  local result = compile(read(line:gsub("[()]", " %0 "):gmatch("%S+")))(nil)
  if result then print(result) end
end
