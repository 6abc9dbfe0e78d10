# Run as a script: writes OUTPUT, which defines GRAFT_BUILD_ID as a digest of the library's sources.
# A compiled model's prepared part is used only by a build with the same digest.
file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/src/* ${ROOT}/include/*)
list(FILTER sources INCLUDE REGEX "\\.(c|h|def)$")
foreach(source ${sources})
  file(SHA1 ${ROOT}/${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 id "${digests}")
string(SUBSTRING ${id} 0 16 id)
file(WRITE ${OUTPUT} "#define GRAFT_BUILD_ID \"${id}\"\n")
