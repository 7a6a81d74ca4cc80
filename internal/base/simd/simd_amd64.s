#include "textflag.h"

// Throughout, SI walks the words and CX counts those that are left.

// REDUCE folds the four words of a vector into a register. It spoils X15.
#define REDUCE(op, y, x, result) \
	VEXTRACTI128 $1, y, X15;    \
	op           X15, x, x;     \
	VPSHUFD      $0x4e, x, X15; \
	op           X15, x, x;     \
	VMOVQ        x, result

// NARROW makes a hold the low halves of the words of a, and then those of b.
#define NARROW(a, b) \
	VSHUFPS $0x88, b, a, a; \
	VPERMQ  $0xd8, a, a

TEXT ·bitsAVX2(SB), NOSPLIT, $0-40
	MOVQ    words_base+0(FP), SI
	MOVQ    words_len+8(FP), CX
	VMOVDQU (SI), Y0
	VMOVDQU Y0, Y1

next:
	VMOVDQU (SI), Y2
	VPOR    32(SI), Y2, Y3
	VPAND   32(SI), Y2, Y2
	VPOR    Y3, Y0, Y0
	VPAND   Y2, Y1, Y1
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNZ     next
	REDUCE(VPOR, Y0, X0, inSome+24(FP))
	REDUCE(VPAND, Y1, X1, inAll+32(FP))
	VZEROUPPER
	RET

TEXT ·packAVX2(SB), NOSPLIT, $0-56
	MOVQ           dst+0(FP), DI
	MOVQ           words_base+8(FP), SI
	MOVQ           words_len+16(FP), CX
	VPBROADCASTQ   least+32(FP), Y1
	MOVQ           width+40(FP), DX
	MOVQ           shuffle+48(FP), AX
	VBROADCASTI128 (AX), Y2

next:
	VMOVDQU      (SI), Y0
	VPSUBQ       Y1, Y0, Y0
	VPSHUFB      Y2, Y0, Y0
	VMOVDQU      X0, (DI)
	VEXTRACTI128 $1, Y0, (DI)(DX*2)
	LEAQ         (DI)(DX*4), DI
	ADDQ         $32, SI
	SUBQ         $4, CX
	JNZ          next
	VZEROUPPER
	RET

TEXT ·unpackAVX2(SB), NOSPLIT, $0-56
	MOVQ           src+0(FP), DI
	MOVQ           words_base+8(FP), SI
	MOVQ           words_len+16(FP), CX
	VPBROADCASTQ   least+32(FP), Y1
	MOVQ           width+40(FP), DX
	MOVQ           shuffle+48(FP), AX
	VBROADCASTI128 (AX), Y2

next:
	PREFETCHT0  1024(DI)
	VMOVDQU     (DI), X0
	VINSERTI128 $1, (DI)(DX*2), Y0, Y0
	VPSHUFB     Y2, Y0, Y0
	VPADDQ      Y1, Y0, Y0
	VMOVDQU     Y0, (SI)
	LEAQ        (DI)(DX*4), DI
	ADDQ        $32, SI
	SUBQ        $4, CX
	JNZ         next
	VZEROUPPER
	RET

TEXT ·moveAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         words_base+8(FP), SI
	MOVQ         words_len+16(FP), CX
	VPBROADCASTQ keep+32(FP), Y2
	VPBROADCASTQ mask+40(FP), Y3
	VPBROADCASTQ turn+48(FP), Y4
	MOVQ         $64, AX
	VMOVQ        AX, X5
	VPBROADCASTQ X5, Y5
	VPSUBQ       Y4, Y5, Y5

next:
	VMOVDQU (SI), Y0
	VPSLLVQ Y4, Y0, Y1
	VPSRLVQ Y5, Y0, Y0
	VPOR    Y1, Y0, Y0
	VPAND   Y3, Y0, Y0
	VPAND   (DI), Y2, Y1
	VPOR    Y1, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	ADDQ    $32, SI
	SUBQ    $4, CX
	JNZ     next
	VZEROUPPER
	RET

TEXT ·changesAVX2(SB), NOSPLIT, $0-40
	MOVQ     words_base+0(FP), SI
	MOVQ     words_len+8(FP), CX
	VPXOR    Y0, Y0, Y0
	VPXOR    Y1, Y1, Y1
	VPCMPEQQ Y5, Y5, Y5
	VPSLLQ   $63, Y5, Y5 // Flipping the sign lets a signed comparison order the words.

next:
	VPXOR    (SI), Y5, Y2
	VPXOR    -8(SI), Y5, Y3
	VPCMPGTQ Y2, Y3, Y4
	VPXOR    Y2, Y3, Y3
	VPAND    Y3, Y4, Y4
	VPOR     Y4, Y0, Y0
	VPOR     Y3, Y1, Y1
	ADDQ     $32, SI
	SUBQ     $4, CX
	JNZ      next
	REDUCE(VPOR, Y0, X0, falls+24(FP))
	REDUCE(VPOR, Y1, X1, varies+32(FP))
	VZEROUPPER
	RET

TEXT ·numberRunsAVX2(SB), NOSPLIT, $0-40
	MOVQ         runs+0(FP), DI
	MOVQ         words_base+8(FP), SI
	MOVQ         words_len+16(FP), CX
	VPBROADCASTQ mask+32(FP), Y2
	VPXOR        Y3, Y3, Y3 // The run before this batch, in every lane.
	VPCMPEQD     Y4, Y4, Y4 // -1, which as an index is the last lane.

next:
	VPAND    (SI), Y2, Y0
	VPAND    -8(SI), Y2, Y5
	VPCMPEQQ Y5, Y0, Y0
	VPAND    32(SI), Y2, Y1
	VPAND    24(SI), Y2, Y5
	VPCMPEQQ Y5, Y1, Y1
	NARROW(Y0, Y1)
	VPSUBD   Y4, Y0, Y0 // 1 where a run starts.

	// Each lane gains the sum of those before it.
	VPSLLDQ    $4, Y0, Y1
	VPADDD     Y1, Y0, Y0
	VPSLLDQ    $8, Y0, Y1
	VPADDD     Y1, Y0, Y0
	VPSHUFD    $0xff, Y0, Y1
	VPERM2I128 $0x08, Y1, Y1, Y1
	VPADDD     Y1, Y0, Y0

	VPADDD  Y3, Y0, Y1
	VMOVDQU Y1, (DI)
	VPERMD  Y0, Y4, Y0
	VPADDD  Y0, Y3, Y3
	ADDQ    $32, DI
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNZ     next
	VZEROUPPER
	RET

TEXT ·appendBitsAVX2(SB), NOSPLIT, $0-48
	MOVQ         numbers+0(FP), DI
	MOVQ         words_base+8(FP), SI
	MOVQ         words_len+16(FP), CX
	VPBROADCASTQ shift+32(FP), Y2
	VMOVQ        count+40(FP), X3
	VPBROADCASTD X3, Y3
	VPCMPEQD     Y4, Y4, Y4
	VPSLLVD      Y3, Y4, Y4 // The bits that are not taken.

next:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VPSRLVQ Y2, Y0, Y0
	VPSRLVQ Y2, Y1, Y1
	NARROW(Y0, Y1)
	VPANDN  Y0, Y4, Y0
	VMOVDQU (DI), Y1
	VPSLLVD Y3, Y1, Y1
	VPOR    Y1, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNZ     next
	VZEROUPPER
	RET

#define MARK(number) \
	MOVL  number, AX;    \
	SHLXQ AX, R8, BX;    \
	SHRL  $6, AX;        \
	CMPQ  AX, DX;        \
	JAE   outside;       \
	ORQ   BX, (DI)(AX*8)

// Neighbours often share a word of the bitmap, and would wait for each other. So the quarters take turns.
TEXT ·markBMI2(SB), NOSPLIT, $0-49
	MOVQ numbers_base+0(FP), SI
	MOVQ numbers_len+8(FP), CX
	MOVQ bitmap_base+24(FP), DI
	MOVQ bitmap_len+32(FP), DX
	MOVQ $1, R8
	MOVQ CX, R9 // The bytes in a quarter, and in three.
	LEAQ (CX)(CX*2), R10

next:
	MARK((SI))
	MARK((SI)(R9*1))
	MARK((SI)(R9*2))
	MARK((SI)(R10*1))
	ADDQ $4, SI
	SUBQ $4, CX
	JNZ  next

outside:
	TESTQ CX, CX
	SETEQ ok+48(FP)
	RET

#define RANK(number) \
	MOVL    number, AX;         \
	ANDNL   R8, AX, BX;         \
	SHRL    $6, AX;             \
	SHLXQ   BX, (DI)(AX*8), BX; \
	POPCNTQ BX, BX;             \
	ADDL    (DX)(AX*4), BX;     \
	MOVL    BX, number

TEXT ·rankBMI2(SB), NOSPLIT, $0-40
	MOVQ numbers_base+0(FP), SI
	MOVQ numbers_len+8(FP), CX
	MOVQ bitmap+24(FP), DI
	MOVQ counts+32(FP), DX
	MOVL $63, R8

next:
	RANK(0(SI))
	RANK(4(SI))
	RANK(8(SI))
	RANK(12(SI))
	ADDQ $16, SI
	SUBQ $4, CX
	JNZ  next
	RET

#define COUNT(i) \
	MOVL    AX, (4*i)(DI); \
	POPCNTQ (8*i)(SI), BX; \
	ADDQ    BX, AX

TEXT ·countBitsPOPCNT(SB), NOSPLIT, $0-40
	MOVQ counts+0(FP), DI
	MOVQ words_base+8(FP), SI
	MOVQ words_len+16(FP), CX
	MOVQ $-1, AX

next:
	COUNT(0)
	COUNT(1)
	COUNT(2)
	COUNT(3)
	ADDQ $16, DI
	ADDQ $32, SI
	SUBQ $4, CX
	JNZ  next
	INCQ AX
	MOVQ AX, total+32(FP)
	RET
