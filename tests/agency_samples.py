"""Small files that we made in the agencies' formats. Each starts with 1.25 m at 2024-03-14 23:00 UTC."""

BODC = """\
Port:              P099
Site:              Some Port
Latitude:          51.50000
Longitude:         -1.25000
Start Date:        14MAR2024-23.00.00
End Date:          15MAR2024-02.00.00
Contributor:       Nobody
Datum information: The data refer to Admiralty Chart Datum (ACD)
Parameter code:    ASLVBG02 = Surface elevation (unspecified datum second sensor) of the water body
  Cycle    Date      Time    ASLVBG02   Residual
 Number yyyy mm dd hh mi ssf         f          f
     1) 2024/03/14 23:00:00     1.250      0.010
     2) 2024/03/15 00:00:00    12.000M    10.010M
     3) 2024/03/15 01:00:00   -99.000N   -99.000N
     4) 2024/03/15 02:00:00     1.400T     0.010T
"""
BODC_AS_CSV = """\
date,Time (GMT),elevation (m)
2024-03-14,23:00,1.250
2024-03-15,0:00,12.000M
2024-03-15,1:00,-99.000N
2024-03-15,2:00,1.400T
"""
DIA = """\
[IDT;*DIF*;A;CENT;20240401]
[W3H]
PAR;WATHTE;Waterhoogte;J
EHD;I;cm
HDH;NAP;T.o.v. Normaal Amsterdams Peil
LOC;ERGNS;Ergens;P;RD;3000000;38000000
TYP;TE
[RKS]
TYD;20240315;0000;20240315;0400;60;min
[TPS]
STA;20240315;0000;20240315;0300;G
STA;20240315;0400;20240315;0400;O
[WRD]
125/0:-999/99:130/25:
900/50:-12/0:
"""
DIA_EXTREMES = """\
[IDT;*DIF*;A;CENT;20240401]
[W3H]
MUX;GETETM2;Getijextreemtype en waterhoogte
LOC;ERGNS;Ergens;P;RD;3000000;38000000
TYP;TN
[MUX]
MXP;1;GETETCDE;Getijextreem code;J
MXE;1;T;DIMSLS
MXH;1;NVT;Niet van toepassing
MXP;2;WATHTE;Waterhoogte;J
MXE;2;I;cm
MXH;2;NAP;T.o.v. Normaal Amsterdams Peil
[RKS]
TYD;20240315;0000;20240315;0612
[TPS]
STA;20240315;0000;20240315;0612;D
[WRD]
20240315;0000;1/0;125:
20240315;0612;2/0;-110:
"""
NOOS = """\
#------------------------------------------------------
# Location    : ergens
# Position    : (3.5,51.5)
# Source      : observed
# Unit        : waterlevel
# Timezone    : GMT
#------------------------------------------------------
202403142300   1.2500
202403142310  -0.1200
"""
WATERINFO = """\
MEETPUNT_IDENTIFICATIE;GROOTHEID_ CODE;EENHEID_CODE;HOEDANIGHEID_CODE;WAARNEMINGDATUM;WAARNEMINGTIJD (MET/CET);\
NUMERIEKEWAARDE;KWALITEITSOORDEEL_CODE;STATUSWAARDE
Ergens;WATHTBRKD;cm;NAP;15-03-2024;00:00:00;100;Normale waarde;Ongecontroleerd
Ergens;WATHTE;cm;NAP;15-03-2024;00:00:00;129;Normale waarde;Ongecontroleerd
Ergens;WATHTE;cm;NAP;15-03-2024;00:10:00;127;Normale waarde;Ongecontroleerd
Ergens;WATHTE;cm;NAP;15-03-2024;00:20:00;999999999;Hiaat waarde;Ongecontroleerd
Ergens;WATHTE;cm;NAP;15-03-2024;00:30:00;131,5;In ruimte en tijd geïnterpoleerde waarde;Gecontroleerd
Ergens;WATHTE;cm;NAP;15-03-2024;00:00:00;125;Normale waarde;Gecontroleerd
"""
MEDS = """\
Station_Name,SOME HARBOUR
Station_Number,1
Latitude_Decimal_Degrees,44.5
Longitude_Decimal_Degrees,63.5
Datum,CD
Time_zone,AST
SLEV=Observed Water Level
Obs_date,SLEV(metres)
2024/03/14 19:00,1.25,
2024/03/14 20:00,2,
"""
JMA = "".join(
    f"{levels}24 3{day}XY{'9' * 56}\n" for day, levels in ((15, "999" * 8 + "125-12  7" + "999" * 13), (16, "999" * 24))
)
IOC_DOWNLOAD = (
    '<div align=center><table border="1"><th colspan="2">Tide gauge at Some &amp; Other</th>'
    "<tr><td>Time (UTC)</td><td class=field>prs(m)</td></tr><tr><td>2024-03-14 23:00:00</td><td>1.25</td></tr>"
    "<tr><td>2024-03-14 23:05:00</td><td>-0.12</td></tr></table></div>"
)
_UHSLC_ROWS = f"2024 3142{' 9999' * 11} 1250", f"2024 3151 -120{' 9999' * 11}"
UHSLC_MONTH = (
    "999SomFSLRAD  LAT=19 30.0S LONG=063 15.0E TMZONE=GMT    REF=00000 60 MAR 24 M 31\n"
    + "".join(f"999SomeRAD {row}\n" for row in _UHSLC_ROWS)
    + f"{'9' * 80}\n"
)
UHSLC_YEAR = "999A Some Port          Nowhere             2024 44300N 063150W 0000 3 00000R MM\n" + "".join(
    f"999A Some  {row}\n" for row in _UHSLC_ROWS
)
EMODNET = """\
stationID,stationName,stationSensor,time (UTC),latitude (degrees_north),SLEV (m),SLEV_QC,timestamp (UTC)
1,ONE-01,RAD,2024-03-14T23:00:00Z,35.5,1.25,1,2024-03-15T04:00:00Z
1,ONE-01,RAD,2024-03-14T23:01:00Z,35.5,9.25,4,2024-03-15T04:00:00Z
"""
COPERNICUS = """\
variable,platform_id,time,longitude,latitude,depth,pressure,value,value_qc
SLEV,SomeTG,2024-03-14T23:00:00Z,4.5,52.5,0,,1.25,1
TEMP,SomeTG,2024-03-14T23:00:00Z,4.5,52.5,0,,8.5,1
SLEV,SomeTG,2024-03-14T23:10:00Z,4.5,52.5,0,,1.3,8
"""
NOAA_API = """\
Date Time (GMT), Water Level (m), Sigma, O or I (for verified), F, R, L, Quality
2024-03-14 23:00,1.25,0.003,0,0,0,0,v
2024-03-14 23:06,1.3,0.003,1,0,0,0,v
2024-03-14 23:12,1.4,0.003,1,0,0,0,p
2024-03-14 23:18,2.5,0.003,0,0,1,0,p
"""
