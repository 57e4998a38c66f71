# cmake -DNAME=x -P embed.cmake: writes x.h, which defines the byte array x with the contents of x.dxbc.
file(READ "${NAME}.dxbc" hex_digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex_digits}")
file(WRITE "${NAME}.h" "alignas(4) static const unsigned char ${NAME}[] = {${bytes}};\n")
