; The Windows installer. bundle.py compiles it, and defines Version, Bundle and Icon.

[Setup]
AppId=Polarlab
AppName=Polarlab
AppVersion={#Version}
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0.17763
; For this user alone, unless they choose everyone.
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
DefaultDirName={autopf}\Polarlab
DisableProgramGroupPage=yes
InfoBeforeFile={#Bundle}\licences\README.txt
SetupIconFile={#Icon}
UninstallDisplayIcon={app}\polarlab-window.exe
SolidCompression=yes
WizardStyle=modern

[Tasks]
Name: "desktopicon"; Description: "{cm:CreateDesktopIcon}"; Flags: unchecked

; Libraries left by an earlier version could be loaded in place of the new ones.
[InstallDelete]
Type: filesandordirs; Name: "{app}\_internal"; Check: HoldsPolarlab

[Files]
Source: "{#Bundle}\*"; DestDir: "{app}"; Flags: ignoreversion recursesubdirs

[Icons]
Name: "{autoprograms}\Polarlab"; Filename: "{app}\polarlab-window.exe"
Name: "{autodesktop}\Polarlab"; Filename: "{app}\polarlab-window.exe"; Tasks: desktopicon

[Run]
Filename: "{app}\polarlab-window.exe"; Description: "{cm:LaunchProgram,Polarlab}"; Flags: nowait postinstall skipifsilent

; Compiled kernels gather here. Settings, calibrations and captures lie elsewhere, and are never removed.
[UninstallDelete]
Type: filesandordirs; Name: "{app}\_internal\polarlab"

[Code]
function HoldsPolarlab: Boolean;
begin
  Result := FileExists(ExpandConstant('{app}\polarlab-window.exe'));
end;
