// Every signature fixes at least 32 bits, so that raw elements do not match one by chance. A format
// with a shorter one is known by its name alone.
#include "engine/load/array_format.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "engine/base/path.h"
#include "engine/base/text.h"
#include "engine/load/array_name.h"

typedef struct {
  hd_bytes pattern;  // In which _ stands for any byte.
  size_t offset;
} signature;

#define AT(offset, pattern) \
  { {pattern, sizeof(pattern) - 1}, offset }
#define STARTS(pattern) AT(0, pattern)

typedef struct {
  const char *name, *advice;
  const char *endings;  // Each between spaces.
  signature signatures[6];
  bool (*matches)(hd_bytes first);  // For what a pattern cannot say.
} format;

// The magic number is short, so the flags, the level and the system must be valid too.
static bool is_gzip(hd_bytes first) {
  const unsigned char *bytes = (const unsigned char *)first.data;
  return first.size >= 10 && !memcmp(bytes, "\x1f\x8b\x08", 3) && bytes[3] < 32 &&
         (bytes[8] == 0 || bytes[8] == 2 || bytes[8] == 4) && (bytes[9] < 20 || bytes[9] == 255);
}

// A length of 64 bits, and then that much JSON.
static bool is_safetensors(hd_bytes first) {
  if (first.size < 16 || memcmp(first.data + 4, "\0\0\0\0{", 5) != 0) return false;
  for (size_t i = 9; i < 16; i++)
    if ((unsigned char)first.data[i] < ' ' && !hd_is_space(first.data[i])) return false;
  return memchr(first.data + 9, '"', 7);
}

// From protocol 4 on a frame comes first, and before that the class or container of the object.
static bool is_pickle(hd_bytes first) {
  static const char *const OPENINGS[] = {"cnumpy",  "ctorch",  "ccollections",
                                         "cpandas", "cjoblib", "\x8a\x0a\x6c\xfc\x9c\x46"};
  if (first.size < 16 || first.data[0] != '\x80') return false;
  const char protocol = first.data[1], *rest = first.data + 2;
  if (protocol == 4 || protocol == 5)
    return *rest == '\x95' && !memcmp(rest + 4, "\0\0\0\0\0", 5) && rest[9];
  if (protocol != 2 && protocol != 3) return false;
  for (size_t i = 0; i < HD_COUNT(OPENINGS); i++)
    if (!memcmp(rest, OPENINGS[i], strlen(OPENINGS[i]))) return true;
  return (*rest == ']' || *rest == '}') && !memcmp(rest + 1, "q", 2) && rest[3];
}

// Such as "P5\n640 480\n" or "P6\n# comment".
static bool is_netpbm(hd_bytes first) {
  const char *c = first.data;
  if (first.size < 10 || c[0] != 'P' || !c[1] || !strchr("456Ff", c[1]) || !hd_is_space(c[2]))
    return false;
  for (size_t i = 3; i < 7; i++)
    if (c[3] == '#' ? c[i] < ' ' : !hd_is_digit(c[i]) && !hd_is_space(c[i])) return false;
  return true;
}

static bool is_html(hd_bytes first) {
  static const char *const OPENINGS[] = {"<!doctype html", "<html"};
  while (first.size && hd_is_space(*first.data)) first = (hd_bytes){first.data + 1, first.size - 1};
  for (size_t i = 0; i < HD_COUNT(OPENINGS); i++)
    if (first.size >= strlen(OPENINGS[i]) &&
        !strncasecmp(first.data, OPENINGS[i], strlen(OPENINGS[i])))
      return true;
  return false;
}

static const char UNPACK[] = "unpack it first";
static const char EXPORT[] = "load it with a library that reads it, and save each array as .npy";
static const char DECODE[] = "decode it, and save the values as .npy";
static const char PARSE[] = "read it with numpy.loadtxt or the like, and save the array as .npy";

static const format NUMPY = {"a NumPy file", "it must end in .npy", " npy ",
                             .signatures = {STARTS("\x93NUMPY")}};

// The first that matches is named, so a format comes before the one that it is built on.
static const format OTHERS[] = {
    {"a zip, PyTorch or .npz archive",
     "an .npz archive must end in .npz; save the arrays of any other as .safetensors or .npy",
     " zip ", .signatures = {STARTS("PK\3\4"), STARTS("PK\5\6")}},
    {"a gzip file", UNPACK, " gz gzip tgz ", .matches = is_gzip},
    {"a bzip2 file", UNPACK, " bz2 bzip2 tbz2 ", .signatures = {STARTS("BZh_1AY&SY")}},
    {"an xz file", UNPACK, " xz txz lzma ",
     .signatures = {STARTS("\xfd\x37zXZ\0"),
                    STARTS("\x5d\0\0__\xff\xff\xff\xff\xff\xff\xff\xff\0")}},
    {"a zstd file", UNPACK, " zst zstd ", .signatures = {STARTS("\x28\xb5\x2f\xfd")}},
    {"an LZ4 file", UNPACK, " lz4 ", .signatures = {STARTS("\x04\x22\x4d\x18")}},
    {"a 7z archive", UNPACK, " 7z ", .signatures = {STARTS("7z\xbc\xaf\x27\x1c")}},
    {"a RAR archive", UNPACK, " rar ", .signatures = {STARTS("Rar!\x1a\x07")}},
    {"a tar archive", UNPACK, " tar ", .signatures = {AT(257, "ustar")}},
    {"a safetensors file", "it must end in .safetensors", "", .matches = is_safetensors},
    {"a MATLAB file", EXPORT, " mat ", .signatures = {STARTS("MATLAB _._ MAT")}},
    {"an HDF file", EXPORT, " h5 hdf5 hdf he5 h4 hdf4 ",
     .signatures = {STARTS("\x89HDF\r\n\x1a\n"), AT(512, "\x89HDF\r\n\x1a\n"),
                    AT(1024, "\x89HDF\r\n\x1a\n"), AT(2048, "\x89HDF\r\n\x1a\n"),
                    STARTS("\x0e\x03\x13\x01\0")}},
    {"a NetCDF file", EXPORT, " nc nc4 netcdf ",
     .signatures = {STARTS("CDF\1____\0\0\0"), STARTS("CDF\2____\0\0\0"), STARTS("CDF\5\0\0")}},
    {"a pickle or PyTorch file", EXPORT, " pkl pickle joblib pt pth ckpt ", .matches = is_pickle},
    {"a Parquet file", EXPORT, " parquet ", .signatures = {STARTS("PAR1\x15")}},
    {"an Arrow file", EXPORT, " arrow arrows feather ",
     .signatures = {STARTS("ARROW1"), STARTS("FEA1\0\0\0\0")}},
    {"an Avro file", EXPORT, " avro ", .signatures = {STARTS("Obj\1__avro.")}},
    {"a GGUF file", EXPORT, " gguf ", .signatures = {STARTS("GGUF_\0\0\0")}},
    {"a model or a data set", EXPORT, .endings = " onnx tflite tfrecord keras pb zarr orc "},
    {"an SQLite database", EXPORT, " sqlite sqlite3 ", .signatures = {STARTS("SQLite format 3")}},
    {"a spreadsheet", EXPORT, " xlsx xls ods ",
     .signatures = {STARTS("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")}},
    {"a FITS file", EXPORT, " fits fts ", .signatures = {STARTS("SIMPLE  =")}},
    {"a DICOM file", EXPORT, " dcm dicom ", .signatures = {AT(128, "DICM\2\0")}},
    {"a NIfTI file", EXPORT, " nii ", .signatures = {AT(344, "n+1\0"), AT(4, "n+2\0\r\n")}},
    {"an NRRD file", EXPORT, " nrrd ", .signatures = {STARTS("NRRD000")}},
    {"a VTK file", EXPORT, " vtk vti vtu ", .signatures = {STARTS("# vtk DataFile")}},
    {"a PNG image", DECODE, " png ", .signatures = {STARTS("\x89PNG\r\n\x1a\n")}},
    {"a JPEG image", DECODE, " jpg jpeg ",
     .signatures = {STARTS("\xff\xd8\xff\xe0__JF"), STARTS("\xff\xd8\xff\xe1__Exif"),
                    STARTS("\xff\xd8\xff\xe2__ICC"), STARTS("\xff\xd8\xff\xee__Adobe"),
                    STARTS("\xff\xd8\xff\xdb\0"), STARTS("\xff\xd8\xff\xfe\0")}},
    {"a TIFF image", DECODE, " tif tiff ",
     .signatures = {STARTS("II*\0"), STARTS("MM\0*"), STARTS("II+\0\x08\0\0\0"),
                    STARTS("MM\0+\0\x08\0\0")}},
    {"a GIF image", DECODE, " gif ", .signatures = {STARTS("GIF87a"), STARTS("GIF89a")}},
    {"a BMP image", DECODE, " bmp ",
     .signatures = {STARTS("BM____\0\0\0\0__\0\0\x28\0\0\0"),
                    STARTS("BM____\0\0\0\0__\0\0\x6c\0\0\0"),
                    STARTS("BM____\0\0\0\0__\0\0\x7c\0\0\0")}},
    {"a WebP image", DECODE, " webp ", .signatures = {STARTS("RIFF____WEBP")}},
    {"an OpenEXR image", DECODE, " exr ", .signatures = {STARTS("v/1\1\2")}},
    {"a Netpbm image", DECODE, " pbm pgm ppm pnm pfm ", .matches = is_netpbm},
    {"a WAV file", DECODE, " wav ",
     .signatures = {STARTS("RIFF____WAVE"), STARTS("RIFX____WAVE"), STARTS("RF64____WAVE")}},
    {"an audio file", DECODE, " flac ogg opus mp3 m4a aif aiff ",
     .signatures = {STARTS("fLaC_\0\0"), STARTS("OggS\0"), STARTS("ID3\3\0_\0"),
                    STARTS("ID3\4\0_\0"), STARTS("FORM____AIF")}},
    {"a video", DECODE, " mp4 mov avi mkv webm y4m ",
     .signatures = {STARTS("\0\0__ftyp"), STARTS("RIFF____AVI "), STARTS("\x1a\x45\xdf\xa3"),
                    STARTS("YUV4MPEG2")}},
    {"a PDF file", EXPORT, " pdf ", .signatures = {STARTS("%PDF-")}},
    {"a Git LFS pointer", "fetch the data with git lfs pull", "",
     .signatures = {STARTS("version https://git-lfs")}},
    {"an HTML page", "download the file itself, and not the page that shows it or asks to log in",
     " html ", .matches = is_html},
    {"a CSV file", PARSE, .endings = " csv "},
    {"a TSV file", PARSE, .endings = " tsv "},
    {"a JSON file", EXPORT, .endings = " json jsonl ndjson "},
    {"a text file", PARSE, " txt text log md yaml yml toml xml mtx ",
     .matches = hd_looks_like_text},
};

static bool has_ending(const char *path, const char *endings) {
  const char *dot = strrchr(path, '.');
  char word[16] = " ";
  size_t length = dot ? strlen(dot) : 0;
  if (!dot || length > sizeof word - 2 || strchr(dot, ' ')) return false;
  for (size_t i = 1; i < length; i++)
    word[i] = (char)(dot[i] >= 'A' && dot[i] <= 'Z' ? dot[i] - 'A' + 'a' : dot[i]);
  word[length] = ' ';
  return strstr(endings, word);
}

static bool has_signature(hd_bytes first, signature s) {
  if (!s.pattern.size || first.size < s.offset + s.pattern.size) return false;
  for (size_t i = 0; i < s.pattern.size; i++)
    if (s.pattern.data[i] != '_' && s.pattern.data[i] != first.data[s.offset + i]) return false;
  return true;
}

static bool starts_as(hd_bytes first, const format *f) {
  for (size_t i = 0; i < HD_COUNT(f->signatures); i++)
    if (has_signature(first, f->signatures[i])) return true;
  return f->matches && f->matches(first);
}

// As in out.pt#y, which would else be a new raw file.
static bool looks_like_a_member(const char *path) {
  const char *slash = strrchr(path, '/'), *dot = strchr(slash ? slash : path, '.');
  return dot && strchr(dot, '#') && !has_ending(path, " raw npy ") && access(path, F_OK) != 0;
}

static hd_status check_name(const char *path, hd_array_use use, hd_pos pos, hd_error *err) {
  if (use == HD_ARRAY_WRITE && looks_like_a_member(path))
    return HD_INVALID(err, pos,
                      "cannot write '%s': #NAME follows only a name that ends in .safetensors or "
                      ".npz. For raw elements, end the name in .raw",
                      path);
  for (const format *f = OTHERS; f < OTHERS + HD_COUNT(OTHERS); f++) {
    if (!has_ending(path, f->endings)) continue;
    if (use == HD_ARRAY_WRITE)
      return HD_INVALID(err, pos,
                        "cannot write '%s': that is the name of %s; save each array as .npy, or "
                        "as .raw for its elements alone",
                        path, f->name);
    return HD_INVALID(err, pos,
                      "'%s' is %s by its name; %s. If it holds raw elements, end its name in .raw",
                      path, f->name, f->advice);
  }
  return HEDDLE_OK;
}

hd_status hd_array_refuse_container(const char *path, hd_error *err) {
  hd_container_kind kind = hd_array_name_of(path).kind;
  if (!kind) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' is %s by its name, but a stream's inputs and outputs are .npy or raw "
                    "files; save each array as .npy, or give a fixed input a 'file' in the graph",
                    path, kind == HD_NPZ ? "an .npz archive" : "a safetensors file");
}

// The length of the first line, if all of it can be shown.
static size_t printable_line_length(hd_bytes first) {
  size_t length = 0;
  while (length < first.size && first.data[length] >= ' ' && first.data[length] < 0x7f) length++;
  return length == first.size || hd_is_space(first.data[length]) ? length : 0;
}

hd_status hd_array_refuse_contents(const char *path, const char *expected, hd_bytes first,
                                   hd_error *err) {
  enum { SHORTEST_QUOTE = 4, LONGEST_QUOTE = 100 };
  const format *found = starts_as(first, &NUMPY) ? &NUMPY : NULL;
  for (const format *f = OTHERS; !found && f < OTHERS + HD_COUNT(OTHERS); f++)
    if (f->matches != hd_looks_like_text && starts_as(first, f)) found = f;
  if (found)
    return HD_INVALID(err, HD_NOWHERE, "'%s' is not %s but %s; %s", path, expected, found->name,
                      found->advice);
  size_t length = printable_line_length(first);
  if (length >= SHORTEST_QUOTE)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' is not %s but text, such as a failed download leaves: \"%.*s\"", path,
                      expected, (int)HD_MIN(length, LONGEST_QUOTE), first.data);
  return HD_INVALID(err, HD_NOWHERE, "'%s' does not start as %s does", path, expected);
}

hd_status hd_array_format_of(const char *path, hd_bytes first, hd_array_use use, hd_pos pos,
                             hd_array_format *out, hd_error *err) {
  first.size = HD_MIN(first.size, HD_ARRAY_FORMAT_BYTES);
  HD_TRY(hd_array_refuse_container(path, err));
  bool is_npy = has_ending(path, NUMPY.endings);
  hd_path_end end;
  if (use == HD_ARRAY_WRITE && !hd_path_follow(path, &end) && !end.is_descriptor) {
    if (hd_container_kind_of(end.path, strlen(end.path)))
      return HD_INVALID(err, pos, "cannot write '%s': it leads to '%s'; name that file instead",
                        path, end.path);
    HD_TRY(check_name(end.path, use, pos, err));
    is_npy |= has_ending(end.path, NUMPY.endings);
  }
  *out = is_npy ? HD_ARRAY_NPY : HD_ARRAY_RAW;
  if (starts_as(first, &NUMPY))
    return is_npy ? HEDDLE_OK
                  : HD_INVALID(err, pos, "'%s' is %s, so %s", path, NUMPY.name, NUMPY.advice);
  HD_TRY(check_name(path, use, pos, err));
  if (use == HD_ARRAY_READ_BYTES && has_ending(path, " raw ")) return HEDDLE_OK;
  for (const format *f = OTHERS; f < OTHERS + HD_COUNT(OTHERS); f++) {
    if (!starts_as(first, f)) continue;
    if (is_npy)
      return HD_INVALID(err, pos, "'%s' is not a .npy file but %s; %s", path, f->name, f->advice);
    return HD_INVALID(err, pos,
                      "'%s' is %s by its first bytes; %s. Only a buffer of u8 or i8 takes such "
                      "bytes as they are, from a name that ends in .raw",
                      path, f->name, f->advice);
  }
  return HEDDLE_OK;
}

hd_status hd_array_require_raw(const char *path, hd_bytes first, heddle_type type, hd_error *err) {
  if (has_ending(path, NUMPY.endings) || starts_as(first, &NUMPY))
    return HD_INVALID(err, HD_NOWHERE, "'%s' holds %s, but a pipe must hold raw elements", path,
                      NUMPY.name);
  hd_array_format unused;
  bool takes_bytes = type == HEDDLE_U8 || type == HEDDLE_I8;
  return hd_array_format_of(path, first, takes_bytes ? HD_ARRAY_READ_BYTES : HD_ARRAY_READ,
                            HD_NOWHERE, &unused, err);
}
