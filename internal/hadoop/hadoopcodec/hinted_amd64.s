#include "go_asm.h"
#include "textflag.h"

// SI is the HintedSnappy, and so its input. Each of four loops counts R8 up to the number of hints, in R9.
// One loop would be slower, as the processor could not look far enough ahead in it.
#define AT HintedSnappy_at(SI)(R8*4)
#define FROM HintedSnappy_from(SI)(R8*4)
#define START HintedSnappy_start(SI)(R8*4)
#define END HintedSnappy_end(SI)(R8*4)

#define BROADCAST(value, x, y) \
	MOVL         value, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTD x, y

// LOG2 finds the highest bit of each lane, plus 127, as the exponent of a float.
#define LOG2(y) \
	VCVTDQ2PS y, y; \
	VPSRLD    $23, y, y

TEXT ·encodeAVX2(SB), NOSPLIT, $0-32
	MOVQ h+0(FP), SI
	MOVQ hints_base+8(FP), DI
	MOVQ hints_len+16(FP), R9
	MOVQ $const_aroundMix, R10
	XORL R12, R12
	XORL R8, R8

lookUp: // START gets the better of two candidates, if its bytes prove equal.
	MOVWLZX (DI)(R8*2), AX
	SUBL    $const_reach, AX
	CMOVLLT R12, AX
	MOVQ    (const_reach-3)(SI)(AX*1), BX
	IMULQ   R10, BX
	IMUL3L  $const_afterMix, const_reach(SI)(AX*1), CX
	SHRQ    $(64-const_hashBits), BX
	SHRL    $(32-const_hashBits), CX
	MOVWLZX HintedSnappy_around(SI)(BX*2), DX
	MOVWLZX HintedSnappy_after(SI)(CX*2), R11
	MOVW    AX, HintedSnappy_around(SI)(BX*2)
	MOVW    AX, HintedSnappy_after(SI)(CX*2)
	MOVL    AX, AT
	MOVL    DX, START
	MOVL    R11, FROM
	INCQ    R8
	CMPQ    R8, R9
	JB      lookUp
	XORL    R8, R8

compare: // END gets a bit for each byte that is equal in both windows.
	MOVL      AT, AX
	MOVL      FROM, BX
	MOVL      START, CX
	MOVQ      (const_reach-3)(SI)(AX*1), DX
	XORQ      (const_reach-3)(SI)(CX*1), DX
	SHLQ      $8, DX
	CMOVLEQ   CX, BX
	VMOVDQU   (SI)(AX*1), Y0
	VPCMPEQB  (SI)(BX*1), Y0, Y0
	VPMOVMSKB Y0, DX
	MOVL      BX, FROM
	MOVL      DX, END
	INCQ      R8
	CMPQ      R8, R9
	JB        compare
	XORL      R8, R8
	BROADCAST($1, X8, Y8)
	BROADCAST($0xff, X9, Y9)
	BROADCAST($127, X10, Y10)
	BROADCAST($const_reach, X11, Y11)
	BROADCAST(HintedSnappy_size(SI), X12, Y12)

measure: // START and END get the repeat's bounds, FROM its distance << 8, and AT its row in elements.
	VMOVDQU  AT, Y0
	VMOVDQU  END, Y1
	VPSUBD   Y10, Y0, Y3
	VPANDN   Y9, Y1, Y2
	VPADDD   Y2, Y2, Y2
	VPOR     Y8, Y2, Y2
	LOG2(Y2)
	VPADDD   Y3, Y2, Y2
	VPMINSD  Y12, Y2, Y2
	VMOVDQU  Y2, START
	VPSRLD   $const_reach, Y1, Y1
	VPADDD   Y8, Y1, Y2
	VPANDN   Y2, Y1, Y1           // The lowest clear bit.
	LOG2(Y1)
	VPADDD   Y11, Y3, Y3
	VPADDD   Y3, Y1, Y1
	VPMINSD  Y12, Y1, Y1
	VPCMPGTD FROM, Y0, Y2         // Without an earlier window, the end and the distance are 0.
	VPSUBD   FROM, Y0, Y0
	VPAND    Y2, Y1, Y1
	VPAND    Y2, Y0, Y0
	VMOVDQU  Y1, END
	VPSLLD   $8, Y0, Y1
	VMOVDQU  Y1, FROM
	VPSRLD   $8, Y0, Y0
	VPSLLD   $5, Y0, Y0
	VMOVDQU  Y0, AT
	ADDQ     $8, R8
	CMPQ     R8, R9
	JB       measure
	XORL     R8, R8
	MOVQ     HintedSnappy_done(SI), R10
	LEAQ     HintedSnappy_out(SI), DI
	ADDQ     HintedSnappy_written(SI), DI
	LEAQ     ·elements(SB), R11

put: // The literal and the copy are always written, at DI. They count only if the repeat is long enough.
	MOVL    START, BX
	CMPL    BX, R10
	CMOVLLT R10, BX
	MOVL    END, DX
	LEAL    -1(DX), CX
	SUBL    BX, CX                // The copy's length less one.
	VMOVDQU (SI)(R10*1), Y0
	VMOVDQU Y0, 1(DI)
	SUBL    R10, BX               // The literal's length.
	CMPL    BX, $const_maxLiteral
	JA      long
	LEAL    -4(BX*4), AX
	MOVB    AX, (DI)
	CMPL    BX, $1
	SBBL    $-1, BX
	ADDQ    DI, BX
	MOVL    CX, AX
	ANDL    $(const_window-1), AX
	ADDL    AT, AX
	MOVL    (R11)(AX*4), AX
	ADDL    FROM, AX
	MOVL    AX, (BX)
	SHRL    $24, AX
	ADDQ    AX, BX
	CMPL    CX, $(const_minCopy-1)
	CMOVQGE BX, DI
	CMOVLGE DX, R10
	INCQ    R8
	CMPQ    R8, R9
	JB      put
	LEAQ    HintedSnappy_out(SI), AX
	SUBQ    AX, DI
	MOVQ    DI, HintedSnappy_written(SI)
	MOVQ    R10, HintedSnappy_done(SI)
	VZEROUPPER
	RET

long:
	MOVB $((const_maxLiteral-1)<<2), (DI)
	ADDQ $(const_maxLiteral+1), DI
	ADDL $const_maxLiteral, R10
	JMP  put
