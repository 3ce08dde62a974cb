"""Made-up files in the layouts of instruments, loggers and statistics offices."""

N_ROWS = 30
# What {y} stands for in each row. {x} rises steadily, {i} counts, and {t} is a date.
Y = [(i * 37 % 101 + 1) / 8 for i in range(N_ROWS)]


def rows(pattern, start=0, stop=N_ROWS):
    cells = (
        {"i": i, "x": 200 + i / 4, "y": Y[i], "t": f"2024-01-{i + 1:02}", "year": 1990 + i}
        for i in range(start, stop)
    )
    return "".join(pattern.format(**row) + "\n" for row in cells)


def repeated(pattern, count):
    return "".join(pattern.format(i) + "\n" for i in range(count))


LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDecimal_Separator\t.\n"
    "Operator\tlab\nDate\t2024/01/31\nTime\t10:15:00.25\n***End_of_Header***\t\n\t\n"
    "Channels\t2\t\t\nSamples\t30\t30\t\nY_Unit_Label\tVolts\tVolts\t\nX0\t0.0E+0\t0.0E+0\t\n"
    "Delta_X\t0.25\t0.25\t\n***End_of_Header***\t\t\t\nX_Value\tIn\tOut\tComment\n"
)
BESIDE = ["Record Length,3.0e+01,Points", "Interval,2.5e-01,s", ",,", "Source,CH1,", "Units,V,"]

# Each file's text, and the name of the column that holds Y.
EXPORTS = {
    "spectrometer": (
        "Data from a.txt Node\n\nDate: Wed Jan 31 10:15:00 CET 2024\nUser: lab\n"
        "Integration Time (sec): 1.0E-1\nScans to average: 1\nNumber of Pixels: 30\n"
        ">>>>>Begin Spectral Data<<<<<\n" + rows("{x}\t{y}") + ">>>>>End Spectral Data<<<<<\n",
        "column_2",
    ),
    "spectrometer, decimal commas": (
        "Spectrum file\nBoxcar width: 0\n>>>>>Begin<<<<<\n" + rows("{x}\t{y}").replace(".", ","),
        "column_2",
    ),
    "spectrometer, spaces": (
        "Spectrum file\nUser: lab\nBoxcar width: 0\n>>>>>Begin<<<<<\n" + rows("{x} {y}"),
        "column_2",
    ),
    "labelled records": (
        "##TITLE=film, thin\n##JCAMP-DX=4.24\n##NPOINTS=30\n##XYPOINTS=(XY..XY)\n"
        + rows("{x}, {y}")
        + "##END=\n",
        "column_2",
    ),
    "labelled records, spaces": (
        "##TITLE=thin film\n##DATA TYPE=INFRARED\n##XYDATA= (X++(Y..Y))\n"
        + rows("{x} {y}")
        + "##END=\n",
        "column_2",
    ),
    "diffractometer": (
        "; converted from raw\n_SAMPLE='quartz'\n_WL1=1.5406\n_STEPSIZE=0.25\n_2THETACOUNTS\n"
        + rows("  {x:.4f}   {y}"),
        "column_2",
    ),
    "sections": (
        "[Header]\nUser=lab\nStart=200\n[Data]\n     Angle,       PSD,\n" + rows("  {x},   {y},"),
        "PSD",
    ),
    "settings above and below": (
        "TITLE\tfilm\nDATA TYPE\tULTRAVIOLET SPECTRUM\nXUNITS\tNANOMETERS\nFIRSTX\t200\n"
        "NPOINTS\t30\nXYDATA\n"
        + rows("{x}\t{y}")
        + "\n##### Extended Information\n[Comments]\nSample name\tfilm\n"
        + repeated("Gain{0}\t{0}\nScan speed{0}\t400 nm/min", 30)
        + "Light source\tD2/WI\n",
        "column_2",
    ),
    "a long log below": (
        "film,,\nWavelength (nm),Abs,\n"
        + rows("{x},{y},")
        + "\nfilm,\nCollection Time: 1/31/2024 10:15:00 AM\n"
        + repeated("Rate {0}   60.0\nBeam mode {0}   Double", 35),
        "Abs",
    ),
    "one value a line above": (
        "PE UV  SPECTRUM  ASCII\n-1\nfilm.sp\n24/01/31\n10:15:00\nlab\n\n200.0\n1\n0\n0\n15\n"
        "#HDR\n-1\n-1\n#GR\nnm\nA\n1.0\n0.0\n200.0\n0.25\n30\n8\n#DATA\n" + rows("{x}\t{y}"),
        "column_2",
    ),
    "quoted title": ('"film - RawData"\n"Wavelength nm.","Abs."\n' + rows("{x},{y}"), "Abs."),
    "logger with four headings": (
        '"TOA5","Hill","CR1000","1234","Std.32","CPU:met.CR1","4321","Daily"\n'
        '"TIMESTAMP","RECORD","BattV","AirT","RH","WS","WD","Rain"\n'
        '"TS","RN","Volts","Deg C","%","meters/second","degrees","mm"\n'
        '"","","Min","Avg","Smp","Avg","Smp","Tot"\n'
        + rows('"{t} 00:00:00",{i},12.5,{y},"NAN",{x},{i},0', 0, 2)
        + rows('"{t} 00:00:00",{i},12.5,{y},5{i},{x},{i},0', 2),
        "AirT",
    ),
    "logger with four headings, narrow": (
        '"TOA5","Hill","CR300","1234","Std.10","CPU:met.CR3","4321","Daily"\n'
        '"TIMESTAMP","RECORD","AirT"\n"TS","RN","Deg C"\n"","","Avg"\n'
        + rows('"{t} 00:00:00",{i},{y}'),
        "AirT",
    ),
    "logger with events": (
        '"Plot Title: pond"\n"#","Date Time, GMT-05:00","Temp, °C","Attached","End Of File"\n'
        + rows("{i},{t} 10:00:00,{y},Logged,", 0, 1)
        + rows("{i},{t} 10:00:00,{y},,", 1, 29)
        + rows("{i},{t} 10:00:00,{y},,Logged", 29),
        "Temp, °C",
    ),
    "logger with events, short lines": (
        '"Plot Title: pond"\n"#","Date Time","Temp","Attached","End Of File"\n'
        + rows("{i},{t} 10:00:00,{y},Logged", 0, 1)
        + rows("{i},{t} 10:00:00,{y}", 1, 29)
        + rows("{i},{t} 10:00:00,{y},,Logged", 29),
        "Temp",
    ),
    "a last heading with no cells": (LABVIEW + rows("{x}\t{i}\t{y}"), "Out"),
    "a last heading with one cell": (
        LABVIEW + rows("{x}\t{i}\t{y}\tcold start", 0, 1) + rows("{x}\t{i}\t{y}", 1),
        "Out",
    ),
    "a first heading with no cells": (LABVIEW + rows("\t{i}\t{y}"), "Out"),
    "scope with start and step": (
        "X,CH1,Start,Increment,\nSequence,Volt,-1.0e-03,2.0e-06\n" + rows("{i},{y:e},"),
        "CH1",
    ),
    "scope with two channels": (
        "X,CH1,CH2,Start,Increment,\nSequence,VOLT,VOLT,-1e-03,2e-06,\n" + rows("{i},{x},{y:e},"),
        "CH2",
    ),
    "scope with settings beside": (
        "".join(rows((BESIDE + [",,"] * 30)[i] + ",{x},{y},", i, i + 1) for i in range(N_ROWS)),
        "column_5",
    ),
    "scope with settings above": (
        "Model,MSO1\nFirmware Version,1.2\n\nWaveform Type,ANALOG,\nHorizontal Units,s,\n"
        "Sample Interval,0.25,\nProbe Attenuation,10,10\nVertical Units,V,V\nLabel,,\n"
        "TIME,CH1,CH2\n" + rows("{x:e},{i},{y}"),
        "CH2",
    ),
    "scope with a numbered channel": ("x-axis,1\nsecond,Volt\n" + rows("{x:+E},{y:+E}"), "1"),
    "scope with numbered channels": (
        "x-axis,1,3\nsecond,Volt,Volt\n" + rows("{x:+E},{i:+E},{y:+E}"),
        "3",
    ),
    "scope with segments": (
        "SCOPE1,1234,Waveform\nSegments,1,SegmentSize,30\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,31-Jan-2024 10:15:00,0\nTime,Ampl\n" + rows("{x},{y}"),
        "Ampl",
    ),
    "network analyser": (
        "!CSV A.01.01\n!Maker,N1,MY1,A.09\n!Date: Wednesday, January 31, 2024\n\n"
        "BEGIN CH1_DATA\nFreq(Hz),S11(DB)\n" + rows("{x},{y}") + "END\n\n",
        "S11(DB)",
    ),
    "touchstone": (
        "! made by a network analyser\n# GHz S MA R 50\n!freq magS11 angS11\n"
        + rows("{x} {y} {i}")
        + "! end\n",
        "magS11",
    ),
    "touchstone without names": ("! one port\n# Hz S RI R 50\n" + rows("{x} {y} {i}"), "column_2"),
    "tensile test": (
        'Results Table 1\n,Peak load,Modulus\n,(N),(MPa)\n"1","812.5","2100.0"\n\n'
        "Time,Extension,Load\n(s),(mm),(N)\n" + rows('"{i}","{x}","{y}"'),
        "Load",
    ),
    "thermal analyser": (
        "CLOSED\nVersion\t2.0\nSample\tresin\nSize\t5.2\tmg\nNsig\t3\nSig1\tTime (min)\n"
        "Sig2\tTemperature (°C)\nSig3\tHeat Flow (mW)\nOrgMethod\t1: Ramp 10 °C/min\nStartOfData\n"
        + rows("{i}\t{x}\t{y}"),
        "column_3",
    ),
    "rheometer": (
        "Filename\tresin\nOperator\tlab\n[step]\nFlow sweep - 1\nStress\tShear rate\tViscosity\n"
        "Pa\t1/s\tPa.s\n" + rows("{i}\t{x}\t{y}"),
        "Viscosity",
    ),
    "potentiostat": (
        "EXPLAIN\nTAG\tCV\nVINIT\tPOTEN\t0.0\tF\tInitial E\nSCANRATE\tQUANT\t100\tScan Rate\n"
        "CURVE\tTABLE\t30\n\tPt\tT\tVf\tOver\n\t#\ts\tV vs. Ref.\tbits\n"
        + rows("\t{i}\t{x}\t{y}\t..a.."),
        "Vf",
    ),
    "a gap below the header": (
        "Jan. 31, 2024   10:15:00\nCyclic Voltammetry\n\nInit E (V) = 0\nSegment = 2\n\n"
        "Potential/V, Current/A\n\n" + rows("{x}, {y}"),
        "Current/A",
    ),
    "plate reader": (
        "Software Version\t3.1\nDate\t1/31/2024\nPlate Type\t96 WELL PLATE\n\nResults\n"
        "\t1\t2\t3\t4\n" + rows("R{i}\t0.5\t{y}\t0.25\t{y}") + "\nEnd Time:\t10:15:00\n",
        "2",
    ),
    "plate reader, kinetic": (
        "##BLOCKS= 1\nPlate:\tPlate1\t1.3\tTimeFormat\tKinetic\tAbsorbance\tRaw\tFALSE\t30\n"
        "Time\tTemperature(°C)\tA1\tA2\t\n"
        + rows("0:{i:02}:00\t37.0\t{x}\t{y}\t")
        + "\n~End\nOriginal Filename: run; Date Last Saved: 1/31/2024\n",
        "A2",
    ),
    "circuit simulator with steps": (
        "time\tV(out)\nStep Information: R=1K  (Run: 1/2)\n"
        + rows("{x:e}\t{y:e}", 0, 12)
        + "Step Information: R=2K  (Run: 2/2)\n"
        + rows("{x:e}\t{y:e}", 12),
        "V(out)",
    ),
    "finite elements": (
        "% Model:   plate.mph\n% Nodes:   30\n% x          y          T (K)\n"
        + rows("{x}     {i}     {y}"),
        "T (K)",
    ),
    "plot commands": (
        '# made by a simulation\n@    title "Energies"\n@TYPE xy\n@ s0 legend "Potential"\n'
        + rows("  {x}  {y}"),
        "column_2",
    ),
    "well log": (
        "~Version\nVERS. 2.0 : version\n~Curve\nDEPT.M : depth\nGR.API : gamma\n~A  DEPT  GR  SP\n"
        + rows(" {x} {y} {i}"),
        "GR",
    ),
    "units after single spaces": ("Time (s) Load (N)\n" + rows("{x} {y}"), "Load (N)"),
    "flags": (
        "freq,unit,geo\\TIME_PERIOD\t2019 \t2020 \t2021 \n"
        + rows("A,PC,R{i}\t: \t{y} b\t: c", 0, 3)
        + rows("A,PC,R{i}\t{x} \t{y} \t{i} p", 3, 25)
        + rows("A,PC,R{i}\t{x} e\t{y} ep\t{i} p", 25),
        "2020",
    ),
    "flags in brackets": (
        "Table 1: output\nThis sheet has one table.\nYear,Output,Jobs\n"
        + rows("{year},{y},[x]", 0, 4)
        + rows("{year},{y},{i}", 4, 28)
        + rows("{year},{y} [p],{i}", 28),
        "Output",
    ),
    "a series with its details": (
        '"Title","Output"\n"CDID","ABCD"\n"PreUnit","£"\n"Unit","m"\n"Release date","31-01-2024"\n'
        '"Next release","28 March 2024"\n"Important notes",\n' + rows('"{year}","{y}"'),
        "Output",
    ),
    "years across": (
        '"Data Source","Indicators",\n\n"Last Updated Date","2024-01-31",\n\n'
        '"Country Name","Code","2019","2020","2021",\n' + rows('"Land {i}","L{i}","{x}","{y}","",'),
        "2020",
    ),
    "footnotes": (
        '"Prices 1 2"\n"Frequency: Annual"\n\n"Period","Food","Rent"\n'
        + rows('"{year}","{x}","{y}"')
        + '\nSymbol legend:\n..,not available\n\nFootnotes:\n1,"Rounded."\n2,"Revised, twice."\n'
        + '\n"How to cite: the office."\n',
        "Rent",
    ),
    "a ruled footer": (
        "Tabelle: 12345;;\nPreise;;\n;Index;Rate\n"
        + rows("{year};{x};{y}").replace(".", ",")
        + "__________\n© Das Amt, 2024\nStand: 31.01.2024 / 10:15:00\n",
        "Rate",
    ),
    "padded notes": (
        "Table 3,,\nRegion,Area,Yield\n"
        + rows("R{i},{x},{y}")
        + "Notes,,\n1) Provisional figures,,\nSource: the office,,\n",
        "Yield",
    ),
    "buoy": (
        "#YY  MM DD WSPD  WVHT\n#yr  mo dy m/s   m\n" + rows("2024 01 {i:02} {y} 99.00"),
        "WSPD",
    ),
    "climate station": (
        "Hilltop\nLocation: 4509E 2072N, 63 metres amsl\nEstimated data is marked with a *.\n"
        "   yyyy  mm   tmax    rain     sun\n              degC      mm   hours\n"
        + rows("   {year}   1   {y}   {x}   ---", 0, 9)
        + rows("   {year}   1   {y}*  {x}   {i}", 9, 11)
        + rows("   {year}   1   {y}   {x}   {i}", 11),
        "tmax",
    ),
    "a commented header above a bare sign": (
        "# SOURCE: the institute\n# TG : mean temperature, in 0.1 degrees\n#\n# STN,DAY,   TG\n#\n"
        + rows("  260,{t},  {y}"),
        "TG",
    ),
    "stream gauge": (
        "# Provisional data\n#\nagency_cd\tsite_no\tdatetime\t1_00060\t1_00060_cd\n"
        "5s\t15s\t20d\t14n\t10s\n" + rows("USGS\t01234567\t{t}\t{y}\tA"),
        "1_00060",
    ),
    "a header in a block": (
        "-BEGIN HEADER-\nDates: 01/01/2024 through 01/30/2024\nT2M  Temperature (C)\n-END HEADER-\n"
        "YEAR,DOY,T2M\n" + rows("2024,{i},{y}"),
        "T2M",
    ),
    "spectrum analyser": (
        "Type;FSV;\nCenter Freq;1000;Hz\nSpan;100;Hz\nx-Unit;Hz;\ny-Unit;dBm;\nValues;30;\n"
        + rows("{x};{y};"),
        "FSV",
    ),
    "labelled lines": (
        "SetupTitle, IV\nDimension1, 30, 30\nDataName, V1, I1\n" + rows("DataValue, {x}, {y}"),
        "I1",
    ),
    "commented settings": ("#Time (s)=\t10\n#Range=\tOff\n" + rows("{x}\t{y}"), "column_2"),
    "a wavelength above": ("1.5406\n" + rows("{x} {y} 0.5"), "column_2"),
    "an end mark on every line": ("ID;T;eor\n" + rows("{i};{y};eor"), "T"),
    "a log with timings below": (
        "Simulator (2 Aug 2023)\n  Step  Temp  Press\n"
        + rows("  {i}  {x}  {y}")
        + "Loop time of 0.5 on 1 procs\n",
        "Press",
    ),
    "headings before each block": (
        "".join(
            f"\nAcquisition\t\t\tTime:\t{at}\nTime\tForce\tTravel\nSec\tkN\tmm\n"
            + rows("{i}\t{x}\t{y}", at, at + 15)
            for at in (0, 15)
        ),
        "Travel",
    ),
    "flags in columns of their own": (
        "Dataset: ,Output,,\n,,,\nTIME,2019,2020,\n"
        + rows("Land {i},{x},{y},p")
        + ",,,\nSpecial value,,,\n:,not available,,\n",
        "2020",
    ),
    "a name that ends in a colon": ("Time,Load:,y\n" + rows("{i},{x},{y}"), "y"),
    "a comment below the header": ("x,y\n# first day\n" + rows("{x},{y}"), "y"),
    "a comment with commas below the header": ("x,y\n# cold, dry\n" + rows("{x},{y}"), "y"),
    "comments below the header": ("x\ty\n# by: lab\n# at: 5\n#\n# a\n" + rows("{x}\t{y}"), "y"),
    "a comment below a spaced header": ("x y\n# first day\n" + rows("{x} {y}"), "y"),
    "a comment below labels' header": ("k;x;y\n// a b c\n" + rows("a;{x};{y}"), "y"),
}
