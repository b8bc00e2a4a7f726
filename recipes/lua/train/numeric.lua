-- Integer, bit and floating-point kernels over arrays.

local function multiply(a, b)
  local product = {}
  for i = 1, #a do
    local row, left = {}, a[i]
    for j = 1, #b[1] do
      local sum = 0.0
      for k = 1, #b do sum = sum + left[k] * b[k][j] end
      row[j] = sum
    end
    product[i] = row
  end
  return product
end

local function fourier(re, im)
  local n = #re
  if n == 1 then return re, im end
  local half, even_re, even_im, odd_re, odd_im = n // 2, {}, {}, {}, {}
  for i = 1, half do
    even_re[i], even_im[i], odd_re[i], odd_im[i] = re[2 * i - 1], im[2 * i - 1], re[2 * i], im[2 * i]
  end
  fourier(even_re, even_im)
  fourier(odd_re, odd_im)
  for i = 1, half do
    local angle = -2 * math.pi * (i - 1) / n
    local c, s = math.cos(angle), math.sin(angle)
    local x, y = c * odd_re[i] - s * odd_im[i], s * odd_re[i] + c * odd_im[i]
    re[i], im[i], re[i + half], im[i + half] = even_re[i] + x, even_im[i] + y, even_re[i] - x, even_im[i] - y
  end
  return re, im
end

local function primes(limit)
  local composite, count = {}, 0
  for i = 1, limit do composite[i] = false end
  for i = 2, limit do
    if not composite[i] then
      count = count + 1
      for multiple = i * i, limit, i do composite[multiple] = true end
    end
  end
  return count
end

local function crc32(text)
  local crc = 0xffffffff
  for i = 1, #text do
    crc = crc ~ text:byte(i)
    for _ = 1, 8 do crc = (crc >> 1) ~ (0xedb88320 & -(crc & 1)) end
  end
  return ~crc & 0xffffffff
end

local function population(word)
  local count = 0
  for bit = 0, 63 do
    if word & (1 << bit) ~= 0 then count = count + 1 end
  end
  return count
end

local function collatz(n)
  local steps = 0
  while n ~= 1 do
    n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1
  end
  return steps
end

local function escapes(x, y)
  local re, im = 0.0, 0.0
  for _ = 1, 60 do
    re, im = re * re - im * im + x, 2.0 * re * im + y
    if re ^ 2 + im ^ 2 > 4.0 then return true end
  end
  return false
end

local function knapsack(count, room)
  local best = {}
  for weight = 0, room do best[weight] = 0 end
  for item = 1, count do
    local weight, value = item * 7 % 31 + 1, item * 13 % 47
    for left = room, weight, -1 do best[left] = math.max(best[left], best[left - weight] + value) end
  end
  return best[room]
end

local matrix, re, im = {}, {}, {}
for i = 1, 90 do
  matrix[i] = {}
  for j = 1, 90 do matrix[i][j] = (i - j) / 16 end
end
for i = 1, 8192 do re[i], im[i] = i % 17 + 0.0, 0.0 end
local longest, outside, bits, state = 0, 0, 0, 88172645463325252
for n = 1, 6000 do
  longest = math.max(longest, collatz(n))
  state = state ~ (state << 13)
  state = state ~ (state >> 7)
  bits = bits + population(state | n)
end
for y = -1, 1, 1 / 64 do
  for x = -2, 0.5, 1 / 64 do
    if escapes(x, y) then outside = outside + 1 end
  end
end
print(math.floor(multiply(matrix, matrix)[3][4]), math.floor(fourier(re, im)[1] + 0.5), primes(300000))
print(crc32(("0123456789abcdef"):rep(3000)), longest, outside, bits, knapsack(200, 1200))
