// Stockham's self-sorting form of Cooley and Tukey's algorithm, where a length has only small prime
// factors. Any other length is a convolution of a length that does (Bluestein, IEEE Transactions on
// Audio and Electroacoustics, 1970).
#include "kernels/dft.h"

#include <math.h>

enum { LARGEST_RADIX = 31 };

typedef struct {
  double real, imag;
} number;

struct hd_dft {
  int64_t length;
  int64_t size;            // Of the transforms that are done: `length`, or that of the convolution.
  number *roots;           // exp(-2 pi i k / size)
  number *chirp;           // For a convolution: exp(-pi i k^2 / length)...
  number *chirp_spectrum;  // ...and the transform of its conjugate, over `size`.
};

static number plus(number a, number b) { return (number){a.real + b.real, a.imag + b.imag}; }
static number minus(number a, number b) { return (number){a.real - b.real, a.imag - b.imag}; }

static number times(number a, number b) {
  return (number){a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

static number get(hd_planes x, int64_t i) { return (number){x.real[i], x.imag[i]}; }

static void put(hd_planes x, int64_t i, number value) {
  x.real[i] = value.real;
  x.imag[i] = value.imag;
}

// The second half of the caller's room.
static hd_planes spare_of(const hd_dft *dft, hd_planes data) {
  return (hd_planes){data.real + dft->size, data.imag + dft->size};
}

// Exchanging the parts before and after a transform makes it the inverse one.
static hd_planes exchanged(hd_planes x) { return (hd_planes){x.imag, x.real}; }

// exp(-2 pi i k / n), exactly at quarter turns.
static number root(int64_t k, int64_t n) {
  int64_t quarters = (8 * k + n) / (2 * n);
  double angle = -M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
  number value = {cos(angle), sin(angle)};
  for (; quarters > 0; quarters--) value = (number){value.imag, -value.real};
  return value;
}

// 0 where it has no small factor.
static int64_t radix_of(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++)
    if (length % radix == 0) return radix;
  return 0;
}

static bool is_smooth(int64_t length) {
  for (int64_t radix; (radix = radix_of(length));) length /= radix;
  return length == 1;
}

// ---- Stockham

// The transform of `radix` numbers.
static inline void butterfly(const hd_dft *dft, int64_t radix, const number *in, number *out) {
  if (radix == 2) {
    out[0] = plus(in[0], in[1]);
    out[1] = minus(in[0], in[1]);
  } else if (radix == 4) {
    number even_sum = plus(in[0], in[2]), even_gap = minus(in[0], in[2]);
    number odd_sum = plus(in[1], in[3]), odd_gap = minus(in[1], in[3]);
    number turned = {odd_gap.imag, -odd_gap.real};
    out[0] = plus(even_sum, odd_sum);
    out[1] = plus(even_gap, turned);
    out[2] = minus(even_sum, odd_sum);
    out[3] = minus(even_gap, turned);
  } else {
    int64_t spacing = dft->size / radix;
    for (int64_t k = 0; k < radix; k++) {
      out[k] = in[0];
      for (int64_t j = 1, power = k; j < radix; j++, power += power + k < radix ? k : k - radix)
        out[k] = plus(out[k], times(in[j], dft->roots[power * spacing]));
    }
  }
}

// `from` holds `count` interleaved sequences. Each becomes `radix` shorter ones in `to`.
static inline void split_sequences(const hd_dft *dft, int64_t radix, int64_t count, hd_planes from,
                                   hd_planes to) {
  int64_t gap = dft->size / radix;
  for (int64_t start = 0; start < gap; start += count) {
    for (int64_t sequence = 0; sequence < count; sequence++) {
      number in[LARGEST_RADIX], out[LARGEST_RADIX];
      for (int64_t j = 0; j < radix; j++) in[j] = get(from, j * gap + start + sequence);
      butterfly(dft, radix, in, out);
      for (int64_t k = 0; k < radix; k++)
        put(to, radix * start + k * count + sequence,
            k && start ? times(out[k], dft->roots[k * start]) : out[k]);
    }
  }
}

// Leaves the result in *data; the two may have changed places.
static void transform(const hd_dft *dft, hd_planes *data, hd_planes *spare) {
  for (int64_t count = 1, radix; (radix = radix_of(dft->size / count)); count *= radix) {
    // As a constant, the usual radix has its loops unrolled.
    if (radix == 4)
      split_sequences(dft, 4, count, *data, *spare);
    else
      split_sequences(dft, radix, count, *data, *spare);
    hd_planes done = *spare;
    *spare = *data;
    *data = done;
  }
}

// ---- Bluestein

static hd_planes convolve(const hd_dft *dft, hd_planes data, hd_planes spare) {
  for (int64_t k = 0; k < dft->size; k++)
    put(data, k, k < dft->length ? times(get(data, k), dft->chirp[k]) : (number){0, 0});
  transform(dft, &data, &spare);
  for (int64_t k = 0; k < dft->size; k++) put(data, k, times(get(data, k), dft->chirp_spectrum[k]));
  data = exchanged(data);
  transform(dft, &data, &spare);
  data = exchanged(data);
  for (int64_t k = 0; k < dft->length; k++) put(data, k, times(get(data, k), dft->chirp[k]));
  return data;
}

static void make_chirp(hd_dft *dft, hd_arena *arena) {
  int64_t length = dft->length, size = dft->size;
  dft->chirp = HD_NEW_ARRAY(arena, number, (size_t)length);
  dft->chirp_spectrum = HD_NEW_ARRAY(arena, number, (size_t)size);
  hd_arena *scratch = hd_arena_child(arena);
  hd_planes data = {HD_NEW_ARRAY(scratch, double, (size_t)hd_dft_room(dft)),
                    HD_NEW_ARRAY(scratch, double, (size_t)hd_dft_room(dft))};
  hd_planes spare = spare_of(dft, data);
  // The square is kept modulo 2 * length, so that the angle is exact.
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
    number value = dft->chirp[k] = root(square, 2 * length);
    number conjugate = {value.real / (double)size, -value.imag / (double)size};
    put(data, k, conjugate);
    put(data, k ? size - k : 0, conjugate);
  }
  transform(dft, &data, &spare);
  for (int64_t k = 0; k < size; k++) dft->chirp_spectrum[k] = get(data, k);
  hd_arena_clear(scratch);
}

const hd_dft *hd_dft_create(int64_t length, hd_arena *arena) {
  hd_dft *dft = HD_NEW(arena, hd_dft);
  dft->size = dft->length = length;
  if (!is_smooth(length))
    for (dft->size = 1; dft->size < 2 * length - 1;) dft->size *= 2;
  dft->roots = HD_NEW_ARRAY(arena, number, (size_t)dft->size);
  for (int64_t k = 0; k < dft->size; k++) dft->roots[k] = root(k, dft->size);
  if (dft->size != length) make_chirp(dft, arena);
  return dft;
}

int64_t hd_dft_room(const hd_dft *dft) { return 2 * dft->size; }

hd_planes hd_dft_run(const hd_dft *dft, hd_planes data, bool is_inverse) {
  if (is_inverse) data = exchanged(data);
  hd_planes spare = spare_of(dft, data);
  if (dft->chirp)
    data = convolve(dft, data, spare);
  else
    transform(dft, &data, &spare);
  return is_inverse ? exchanged(data) : data;
}
